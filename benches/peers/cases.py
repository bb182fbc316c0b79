"""Cases: folders that hold train.csv (covariates, w, y), test.csv and truth.csv (tau)."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from designs import Design


def write(folder: Path, train: pd.DataFrame, test: pd.DataFrame, **truth: np.ndarray) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in (("train", train), ("test", test), ("truth", pd.DataFrame(truth))):
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.8g")
    return folder


def simulate(folder: Path, design: Design, rows: int, test_rows: int = 2_000) -> Path:
    """The folder's name is the seed."""
    rng = np.random.default_rng(zlib.crc32(folder.name.encode()))
    units = design(rng, rows + test_rows)
    w = (rng.random(len(units.x)) < units.propensity).astype(int)
    noise = rng.normal(size=len(w)) if units.noise is None else units.noise
    x = pd.DataFrame(units.x).add_prefix("x")
    train = x.assign(w=w, y=units.control + w * units.effect + noise)[:rows]
    mean = units.control + units.propensity * units.effect
    return write(folder, train, x[rows:], tau=units.effect[rows:], mean=mean[rows:])


def ihdp(parent: Path, file: Path) -> list[Path]:
    """Five replications of Hill (2011). They are too small to split, so the training rows are scored."""
    folders = []
    for replicate, study in pd.read_csv(file).query("rep <= 5").groupby("rep"):
        x, tau = study.filter(regex=r"^x\d"), (study.mu1 - study.mu0).to_numpy()
        folders.append(write(parent / f"ihdp-{replicate}", x.assign(w=study.treatment, y=study.y_factual), x, tau=tau))
    return folders


def acic(parent: Path, covariates: Path, outcomes: Path, rows: int = 4_000) -> list[Path]:
    """The instances of the 2016 challenge (Dorie and others 2019) that causallib ships."""
    x, folders = pd.get_dummies(pd.read_csv(covariates).drop(columns="row"), dtype=int), []
    for instance, study in pd.read_csv(outcomes).sort_values("row").groupby("instance"):
        z, tau = study.z.to_numpy(), (study.mu1 - study.mu0).to_numpy()
        train = x.assign(w=z, y=np.where(z == 1, study.y1, study.y0))
        folders.append(write(parent / f"acic-{instance}", train[:rows], x[rows:], tau=tau[rows:]))
    return folders
