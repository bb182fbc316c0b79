"""Prints the scikit-learn fits that the linear learners are tested against, as JSON."""

import json

import numpy as np
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

PENALTY = 0.05


def case(rows: int, columns: int, collinear: bool) -> dict[str, object]:
    rng = np.random.default_rng(rows)
    x = (rng.normal(size=(rows, columns)) * rng.uniform(1, 9, columns)).round(1)
    if collinear:
        x[:, -1] = x[:, 0] + 2 * x[:, 1]
    y = (0.4 * x[:, 0] - 0.2 * x[:, 1] + rng.normal(size=rows)).round(2)
    weights = rng.integers(1, 5, rows)
    z = StandardScaler().fit(x, sample_weight=weights).transform(x)
    total, exact = weights.sum(), {"tol": 1e-13, "max_iter": 1_000_000}
    regressions = {
        "least squares": LinearRegression(),
        "ridge": Ridge(PENALTY * total),
        "lasso": Lasso(PENALTY, **exact),
    }
    classifiers = {
        "logistic ridge": LogisticRegression(C=1 / (PENALTY * total), solver="newton-cholesky", **exact),
        "logistic lasso": LogisticRegression(C=1 / (PENALTY * total), solver="saga", l1_ratio=1, **exact),
    }
    fitted = {name: model.fit(z, y, weights).predict(z) for name, model in regressions.items()}
    fitted |= {name: model.fit(z, y > 0, weights).predict_proba(z)[:, 1] for name, model in classifiers.items()}
    scales = np.sqrt(np.cov(x.T, aweights=weights, ddof=0).diagonal())
    return {
        "x": x.round(1).tolist(),
        "y": y.tolist(),
        "weights": weights.tolist(),
        "shortest": (regressions["least squares"].coef_ / scales).round(9).tolist(),
        "fitted": {name: values.round(9).tolist() for name, values in fitted.items()},
    }


if __name__ == "__main__":
    print(json.dumps([case(30, 4, False), case(25, 5, True), case(10, 16, False)]))
