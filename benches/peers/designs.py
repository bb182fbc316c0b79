"""Simulated studies whose true conditional effect is known.

The recommended learner was tuned on DEVELOPMENT. FRESH was written before that learner first ran,
and is for reporting only: tuning on it would spoil it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit


@dataclass
class Population:
    x: np.ndarray
    propensity: np.ndarray | float
    control: np.ndarray
    effect: np.ndarray
    noise: np.ndarray | None = None  # standard normal unless given


Design = Callable[[Generator, int], Population]


def chained(rng: Generator, n: int, d: int, rho: float = 0.5) -> np.ndarray:
    correlation = rho ** np.abs(np.subtract.outer(np.arange(d), np.arange(d)))
    return rng.multivariate_normal(np.zeros(d), correlation, n, method="cholesky")


def mixed(rng: Generator, n: int) -> np.ndarray:
    """Five normal, two skewed, two count and six binary columns."""
    shares = [0.5, 0.3, 0.2, 0.1, 0.5, 0.4]
    return np.column_stack(
        [chained(rng, n, 5), rng.lognormal(size=(n, 2)), rng.poisson(2, (n, 2)), rng.random((n, 6)) < shares]
    )


def box(rng: Generator, n: int) -> Population:
    x = rng.random((n, 15))
    inside = (x[:, 0] > 0.6) & (x[:, 1] < 0.5) & (x[:, 2] > 0.2)
    return Population(x, 0.5, 2 * x[:, 3] + (x[:, 4] > 0.5), 2.0 * inside)


def hill(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 10)
    effect = 2 * np.exp(-((x[:, 0] - 0.5) ** 2) - x[:, 3] ** 2)
    return Population(x, expit(0.7 * x[:, 0]), np.sin(2 * x[:, 1]) + x[:, 0], effect)


def crossed_signs(rng: Generator, n: int) -> Population:
    x = rng.normal(size=(n, 12))
    return Population(x, 0.5, x[:, 2] * x[:, 3], 0.7 * np.sign(x[:, 0] * x[:, 1]))


def friedman(rng: Generator, n: int) -> Population:
    x = rng.random((n, 10))
    control = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return Population(x, 0.1 + 0.8 * expit((control - 14) / 3), control, 1 + 2 * x[:, 1] * x[:, 5])


def dense_weak(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 40, 0.3)
    return Population(x, 0.5, x @ rng.normal(0, 0.3, 40), 0.5 + x @ rng.normal(0, 0.08, 40))


def risk_based(rng: Generator, n: int) -> Population:
    x = mixed(rng, n)
    risk = expit(x[:, :5] @ [0.8, -0.5, 0.6, 0, 0.4] + x[:, 9] - 1)
    return Population(x, 0.2 + 0.6 * risk, 6 * risk, -2.5 * risk)


def segments(rng: Generator, n: int) -> Population:
    x = mixed(rng, n)
    effect = np.where(x[:, 9] == 1, np.where(x[:, 0] > 0, 1.5, 0.3), np.where(x[:, 7] > 2, -1.0, 0.5 * x[:, 10]))
    return Population(x, expit(x[:, 1] - x[:, 10]), np.log1p(x[:, 5]) + x[:, 1] * x[:, 9] + 0.3 * x[:, 7], effect)


def waves(rng: Generator, n: int) -> Population:
    x = rng.uniform(-2, 2, (n, 8))
    return Population(x, 0.3, np.cos(x[:, 0] * x[:, 2]), np.sin(3 * x[:, 0]) + 0.3 * x[:, 1] ** 2)


def wild_noise(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 10)
    noise = rng.standard_t(3, n) * np.exp(0.4 * x[:, 2])
    return Population(x, 0.5, x[:, 0] + np.abs(x[:, 1]), np.tanh(2 * x[:, 0]), noise)


def rare_treatment(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 12)
    return Population(x, expit(x[:, 0] - 3), 2 * x[:, 0] + x[:, 1] ** 2, 1 + x[:, 2] + (x[:, 3] > 0))


def selected_on_risk(rng: Generator, n: int) -> Population:
    x = rng.normal(size=(n, 20))
    control = 3 * np.tanh(x[:, :6].sum(axis=1) / 2) + 2 * (x[:, 0] > x[:, 1])
    return Population(x, 0.05 + 0.9 * expit(control - 1), control, np.full(n, 0.5))


def random_trees(rng: Generator, n: int) -> Population:
    x = rng.normal(size=(n, 15))

    def tree(depth: int) -> np.ndarray:
        if depth == 0:
            return np.full(n, rng.normal())
        return np.where(x[:, rng.integers(10)] > rng.normal(0, 0.6), tree(depth - 1), tree(depth - 1))

    return Population(x, expit(0.6 * tree(2)), tree(4) + tree(3) + tree(3), 0.7 * (tree(3) + tree(3)))


def ring(rng: Generator, n: int) -> Population:
    x = rng.normal(size=(n, 10))
    return Population(x, 0.5, x[:, 2] - x[:, 0] ** 2 / 2, 1.5 * (x[:, 0] ** 2 + x[:, 1] ** 2 < 1.2))


def two_pockets(rng: Generator, n: int) -> Population:
    x = rng.random((n, 20))
    effect = 2.0 * ((x[:, 0] < 0.3) & (x[:, 5] > 0.6)) - 1.5 * ((x[:, 2] > 0.7) & (x[:, 7] > 0.5))
    return Population(x, 0.25 + 0.5 * x[:, 0], 3 * x[:, 0] * x[:, 1] + np.sqrt(x[:, 2]), effect)


def local_slope(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 15, 0.4)
    effect = np.where(x[:, 0] > 0.3, x[:, 4] * x[:, 8], 0.5)
    return Population(x, expit(0.5 * x[:, 4]), np.maximum(x[:, 1], x[:, 4]) + x[:, 9], effect)


def staircase(rng: Generator, n: int) -> Population:
    x = mixed(rng, n)
    control = 0.5 * x[:, 8] + 2 * x[:, 11] + np.minimum(x[:, 6], 3)
    return Population(x, expit(0.3 * x[:, 8] - 0.8), control, 0.6 * np.floor(x[:, 2]) + x[:, 12])


def saddle(rng: Generator, n: int) -> Population:
    x = rng.uniform(-1.5, 1.5, (n, 12))
    control = np.exp(x[:, 0]) + x[:, 3] * x[:, 4] * x[:, 5]
    return Population(x, expit(x[:, 0] * x[:, 1]), control, x[:, 0] ** 2 - x[:, 1] ** 2)


def slanted_border(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 12, 0.2)
    return Population(x, 0.4, np.abs(x[:, 3] - x[:, 6]), 1.2 * (x[:, 0] - x[:, 5] + 0.5 * x[:, 9] > 0.4))


def conversions(rng: Generator, n: int) -> Population:
    x = mixed(rng, n)
    index = 0.8 * x[:, 0] - 0.3 * x[:, 7] + x[:, 13]
    control = 3 * expit(index)
    effect = 3 * expit(index + 0.3 + 1.2 * x[:, 10] * (x[:, 3] > 0)) - control
    chance = expit(index)
    return Population(x, 0.5, control, effect, 3 * ((rng.random(n) < chance) - chance))


def wide_sparse(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 100)
    control = x[:, :20:4].sum(axis=1) + np.cos(2 * x[:, 50])
    return Population(x, expit(0.4 * x[:, 4] - 0.4 * x[:, 8]), control, 0.6 * x[:, 70] + (x[:, 4] > 0.5))


def faint(rng: Generator, n: int) -> Population:
    x = mixed(rng, n)
    control = x[:, :3] @ [1, -0.5, 0.3] + np.sqrt(x[:, 5])
    return Population(x, 0.5, control, 0.2 + 0.12 * x[:, 1] + 0.2 * x[:, 9] - 0.05 * x[:, 8])


def ripples(rng: Generator, n: int) -> Population:
    x = rng.random((n, 6))
    effect = 1.5 * np.sin(2 * np.pi * x[:, 0]) * np.cos(2 * np.pi * x[:, 1])
    return Population(x, 0.2 + 0.6 * x[:, 2], 2 * np.sin(6 * x[:, 2] + 3 * x[:, 3]), effect)


def proportional(rng: Generator, n: int) -> Population:
    x = chained(rng, n, 10, 0.3)
    control = np.exp(1 + 0.4 * x[:, 0] + 0.3 * x[:, 3] - 0.3 * np.abs(x[:, 6]))
    noise = control * (rng.gamma(4, 0.25, n) - 1)
    return Population(x, expit(0.3 * control - 1), control, control * (0.2 + 0.3 * (x[:, 8] > 0)), noise)


def few_controls(rng: Generator, n: int) -> Population:
    x = rng.random((n, 14))
    control = 4 * np.minimum(x[:, 0], x[:, 1]) + 2 * (x[:, 2] > 0.4) * x[:, 3]
    return Population(x, 0.8 + 0.15 * x[:, 0], control, 3 * x[:, :3].max(axis=1) - 1.5 + (x[:, 4] > 0.8))


DEVELOPMENT: list[Design] = [
    box, hill, crossed_signs, friedman, dense_weak, risk_based,
    segments, waves, wild_noise, rare_treatment, selected_on_risk, random_trees,
]  # fmt: skip
FRESH: list[Design] = [
    ring, two_pockets, local_slope, staircase, saddle, slanted_border,
    conversions, wide_sparse, faint, ripples, proportional, few_controls,
]  # fmt: skip
