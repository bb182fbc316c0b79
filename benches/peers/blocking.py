"""Check blocking, and time it beside scipy's neighbour search alone."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from common import driver

POINTS: dict[str, Callable[[np.random.Generator, int, int], np.ndarray]] = {
    "normal": lambda rng, n, d: rng.standard_normal((n, d)),
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "mostly_binary": lambda rng, n, d: np.c_[rng.random((n, d - 1)) < 0.3, rng.integers(0, 70, n) / 20],
}


def within_block_distances(points: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """The largest and the mean distance over all pairs that share a block."""
    order = np.argsort(labels, kind="stable")
    points, labels = points[order], labels[order]
    largest, total, pairs = 0.0, 0.0, 0
    for gap in range(1, np.bincount(labels).max()):
        first = np.flatnonzero(labels[gap:] == labels[:-gap])
        distances = np.linalg.norm(points[first + gap] - points[first], axis=1)
        largest, total, pairs = max(largest, distances.max()), total + distances.sum(), pairs + len(first)
    return largest, total / pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", default="normal", choices=POINTS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--dimensions", type=int, default=2)
    parser.add_argument("--size", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    points = POINTS[args.points](np.random.default_rng(1), args.rows, args.dimensions).astype("<f8")
    with tempfile.TemporaryDirectory() as scratch:
        source, result = Path(scratch) / "points", Path(scratch) / "labels"
        points.tofile(source)
        ours = driver("block", source, args.dimensions, args.size, result, args.threads)
        labels = np.fromfile(result, "<u4")
    start = time.perf_counter()
    neighbour_radius = cKDTree(points).query(points, args.size, workers=args.threads)[0].max()
    ratio = (time.perf_counter() - start) / ours["seconds"]

    sizes, (largest, mean) = np.bincount(labels), within_block_distances(points, labels)
    print(f"{ratio:.1f}x the search alone, in {ours['seconds']:.2f} s; blocks of {sizes.min()} to {sizes.max()}")
    print(f"largest {largest:.4g}, bound {ours['lower_bound']:.4g}, radius {neighbour_radius:.4g}, mean {mean:.4g}")


if __name__ == "__main__":
    main()
