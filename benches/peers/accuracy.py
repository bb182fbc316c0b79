"""The error of a method's conditional effects, as a ratio to the peers' on the same cases."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import cases
from common import PEERS, driver, peer
from designs import DEVELOPMENT, FRESH
from published import PUBLISHED

FLOOR = 0.005  # errors far below the unit noise variance are all equally good
BEST_CREDIT = 0.1  # no single case can carry the average
TREES = {"grf": 2_000, "econml_forest": 400}


def score(result: Path) -> dict[str, float]:
    found, tau = pd.read_csv(result), pd.read_csv(result.with_name("truth.csv")).tau
    scores = {"mse": ((found.estimate - tau) ** 2).mean(skipna=False)}
    if "lower" in found:
        miss = (found.lower - tau).clip(0) + (tau - found.upper).clip(0)
        scores["coverage"] = (miss == 0).mean()
        scores["interval_score"] = (found.upper - found.lower + 40 * miss).mean(skipna=False)
    return scores


def typical(ratios: pd.Series) -> float:
    return float(np.exp(np.log(ratios.clip(BEST_CREDIT)).mean(skipna=False)))


def write_cases(suite: str, data: Path | None) -> list[Path]:
    parent = PEERS / suite
    if suite != "published":
        designs = FRESH if suite == "fresh" else DEVELOPMENT
        return [cases.simulate(parent / design.__name__, design, 4_000) for design in designs]
    folders = [cases.simulate(parent / f"{d.__name__}-{i}", d, rows) for d, rows in PUBLISHED for i in (1, 2)]
    if data:
        folders += cases.ihdp(parent, data / "ihdp.csv.gz")
        folders += cases.acic(parent, data / "acic2016_x.csv", data / "acic2016_zymu.csv.gz")
    return folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method")
    parser.add_argument("peers", nargs="+")
    parser.add_argument("--suite", choices=["published", "development", "fresh"], default="published")
    parser.add_argument("--data", type=Path, help="a folder with the IHDP and ACIC files, for ten more cases")
    args = parser.parse_args()

    folders = write_cases(args.suite, args.data)
    for folder in folders:
        driver("effects", args.method, folder, folder / "ours.csv")
        for name in args.peers:
            # The peers are slow and seeded, so their answers are kept.
            if not (folder / f"{name}.csv").exists():
                peer(name, folder, folder / f"{name}.csv", TREES.get(name, 200), 1)
    ours, *others = (pd.DataFrame({f.name: score(f / f"{name}.csv") for f in folders}).T for name in ["ours", *args.peers])
    for name, theirs in zip(args.peers, others, strict=True):
        ours[name] = (ours.mse + FLOOR) / (theirs.mse + FLOOR)
        print(f"against {name}: error {typical(ours[name]):.2f}x, worst case {ours[name].max():.2f}x")
        if "coverage" in ours and "coverage" in theirs:
            interval = typical(ours.interval_score / theirs.interval_score)
            print(f"  coverage {ours.coverage.mean():.3f} to {theirs.coverage.mean():.3f}, interval score {interval:.2f}x")
    print(ours.round(3).to_string())


if __name__ == "__main__":
    main()
