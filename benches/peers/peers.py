"""Run a Python peer on one case: peers.py PEER CASE_FOLDER OUT.csv [TREES] [THREADS]

Writes estimate[,lower,upper] and prints the same timing line as the project's driver.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from econml.dml import CausalForestDML
from econml.metalearners import XLearner
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from stochtree import BCFModel

Predict = Callable[[np.ndarray], dict[str, np.ndarray]]


def boosted(threads: int) -> tuple[LGBMRegressor, LGBMClassifier]:
    settings = dict(learning_rate=0.05, num_leaves=8, n_jobs=threads, verbose=-1, random_state=1)
    return LGBMRegressor(n_estimators=300, **settings), LGBMClassifier(n_estimators=60, **settings)


def econml_forest(x: np.ndarray, w: np.ndarray, y: np.ndarray, trees: int, threads: int) -> Predict:
    outcome, propensity = boosted(threads)
    model = CausalForestDML(
        model_y=outcome,
        model_t=propensity,
        discrete_treatment=True,
        cv=5,
        n_estimators=trees,
        n_jobs=threads,
        random_state=1,
    ).fit(y, w, X=x)

    def predict(test: np.ndarray) -> dict[str, np.ndarray]:
        inference = model.effect_inference(test)
        lower, upper = inference.conf_int(alpha=0.05)
        return {"estimate": inference.point_estimate, "lower": lower, "upper": upper}

    return predict


def x_learner(outcome: BaseEstimator, propensity: BaseEstimator, x: np.ndarray, w: np.ndarray, y: np.ndarray) -> Predict:
    model = XLearner(models=outcome, propensity_model=propensity).fit(y, w, X=x)
    return lambda test: {"estimate": model.effect(test)}


def econml_x_forest(x: np.ndarray, w: np.ndarray, y: np.ndarray, trees: int, threads: int) -> Predict:
    settings = dict(n_estimators=trees, min_samples_leaf=5, max_features=1 / 3, n_jobs=threads, random_state=1)
    return x_learner(RandomForestRegressor(**settings), RandomForestClassifier(**settings), x, w, y)


def econml_x_boosted(x: np.ndarray, w: np.ndarray, y: np.ndarray, trees: int, threads: int) -> Predict:
    return x_learner(*boosted(threads), x, w, y)


def bcf(x: np.ndarray, w: np.ndarray, y: np.ndarray, trees: int, threads: int) -> Predict:
    propensity = boosted(threads)[1].fit(x, w)
    model = BCFModel()
    model.sample(
        X_train=x,
        Z_train=w.astype(float),
        y_train=y,
        propensity_train=propensity.predict_proba(x)[:, 1],
        num_gfr=10,
        num_burnin=200,
        num_mcmc=400,
        general_params={"random_seed": 1, "num_threads": threads},
    )

    def predict(test: np.ndarray) -> dict[str, np.ndarray]:
        draws = model.predict(test, np.ones(len(test)), propensity.predict_proba(test)[:, 1], terms="cate")
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=1)
        return {"estimate": draws.mean(axis=1), "lower": lower, "upper": upper}

    return predict


PEERS = {peer.__name__: peer for peer in (econml_forest, econml_x_forest, econml_x_boosted, bcf)}


def run(peer: str, case: Path, out: Path, trees: int = 200, threads: int = 1) -> dict[str, float]:
    train = pd.read_csv(case / "train.csv")
    test = pd.read_csv(case / "test.csv").to_numpy(float)
    x = train.drop(columns=["w", "y"]).to_numpy(float)
    start = time.perf_counter()
    predict = PEERS[peer](x, train.w.to_numpy(), train.y.to_numpy(), trees, threads)
    fitted = time.perf_counter()
    result = predict(test)
    done = time.perf_counter()
    pd.DataFrame(result).to_csv(out, index=False)
    return {"fit_seconds": round(fitted - start, 3), "predict_seconds": round(done - fitted, 3)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(run(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), *map(int, sys.argv[4:]))))
