"""Time a method beside a peer, on the same data with the same trees and threads."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

from cases import simulate
from common import driver, peer
from designs import DEVELOPMENT, FRESH
from published import PUBLISHED


def main() -> None:
    designs = {design.__name__: design for design in [*dict(PUBLISHED), *DEVELOPMENT, *FRESH]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method")
    parser.add_argument("peer")
    parser.add_argument("--design", default="complex_nonlinear", choices=designs)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--trees", type=int, default=200)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        case = Path(scratch) / f"{args.design}-speed"
        simulate(case, designs[args.design], args.rows, test_rows=args.rows)
        size = (args.trees, args.threads)
        rounds = [
            (
                driver("effects", args.method, case, case / "ours.csv", *size),
                peer(args.peer, case, case / "theirs.csv", *size),
            )
            for _ in range(args.rounds)
        ]
        # A regression forest is scored against the outcome's mean, the others against the effect.
        truth = pd.read_csv(case / "truth.csv")["mean" if args.peer in ("ranger", "grf_regression") else "tau"]
        ours, theirs = (
            ((pd.read_csv(case / f).estimate - truth) ** 2).mean(skipna=False) for f in ("ours.csv", "theirs.csv")
        )

    for pair in rounds:
        print("ours {}  peer {}".format(*pair))
    fit, predict = (median(b[key] / max(a[key], 1e-6) for a, b in rounds) for key in ("fit_seconds", "predict_seconds"))
    print(f"{args.method} against {args.peer}: fit {fit:.1f}x, predict {predict:.1f}x, error {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
