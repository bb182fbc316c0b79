"""Designs after Künzel and others (2019), Nie and Wager (2021), and Wager and Athey (2018)."""

import numpy as np
from numpy.random import Generator
from scipy import special, stats

from designs import Design, Population


def correlated(rng: Generator, n: int, d: int) -> np.ndarray:
    loadings = rng.normal(size=(d, d)) + 1.5 * np.sqrt(d) * np.eye(d)
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    return rng.normal(size=(n, d)) @ loadings.T


def step(x: np.ndarray) -> np.ndarray:
    return 2 * special.expit(12 * (x - 0.5))


def unbalanced(rng: Generator, n: int) -> Population:
    x = correlated(rng, n, 20)
    control = x @ rng.uniform(-5, 5, 20) + 5 * (x[:, 0] > 0.5)
    return Population(x, 0.01, control, 8.0 * (x[:, 1] > 0.1))


def complex_linear(rng: Generator, n: int) -> Population:
    x = correlated(rng, n, 20)
    control, treated = x @ rng.uniform(1, 30, 20), x @ rng.uniform(1, 30, 20)
    return Population(x, 0.5, control, treated - control)


def complex_nonlinear(rng: Generator, n: int) -> Population:
    x = correlated(rng, n, 20)
    effect = step(x[:, 0]) * step(x[:, 1])
    return Population(x, 0.5, -effect / 2, effect)


def null_piecewise(rng: Generator, n: int) -> Population:
    x = correlated(rng, n, 20)
    terms = x[:, :15] * rng.uniform(-15, 15, 15)
    piece = np.digitize(x[:, 19], [-0.4, 0.4])
    control = terms.reshape(n, 3, 5).sum(axis=2)[np.arange(n), piece]
    return Population(x, 0.5, control, np.zeros(n))


def null_confounded(rng: Generator, n: int) -> Population:
    x = rng.random((n, 20))
    propensity = (1 + stats.beta.pdf(x[:, 0], 2, 4)) / 4
    return Population(x, propensity, 2 * x[:, 0] - 1, np.zeros(n))


def nie_wager_a(rng: Generator, n: int) -> Population:
    x = rng.random((n, 12))
    wave = np.sin(np.pi * x[:, 0] * x[:, 1])
    base = wave + 2 * (x[:, 2] - 0.5) ** 2 + x[:, 3] + x[:, 4] / 2
    effect = (x[:, 0] + x[:, 1]) / 2
    return Population(x, wave.clip(0.1, 0.9), base - effect / 2, effect)


def nie_wager_b(rng: Generator, n: int) -> Population:
    x = rng.normal(size=(n, 12))
    base = np.maximum(x[:, 0] + x[:, 1], x[:, 2]).clip(0) + (x[:, 3] + x[:, 4]).clip(0)
    effect = x[:, 0] + np.logaddexp(0, x[:, 1])
    return Population(x, 0.5, base - effect / 2, effect)


def nie_wager_c(rng: Generator, n: int) -> Population:
    x = rng.normal(size=(n, 12))
    base = 2 * np.logaddexp(0, x[:, :3].sum(axis=1))
    return Population(x, special.expit(-x[:, 1] - x[:, 2]), base - 0.5, np.ones(n))


def nie_wager_d(rng: Generator, n: int) -> Population:
    x = rng.normal(size=(n, 12))
    treated, control = x[:, :3].sum(axis=1).clip(0), x[:, 3:5].sum(axis=1).clip(0)
    propensity = 1 / (1 + np.exp(-x[:, 0]) + np.exp(-x[:, 1]))
    return Population(x, propensity, control, treated - control)


def wager_athey_sharp(rng: Generator, n: int) -> Population:
    x = rng.random((n, 10))
    effect = np.prod(1 + special.expit(20 * (x[:, :2] - 1 / 3)), axis=1)
    propensity = (1 + stats.beta.pdf(x[:, 0], 2, 4)) / 4
    return Population(x, propensity, 2 * x[:, 0] - 1 - effect / 2, effect)


# Each design with its number of training rows.
PUBLISHED: list[tuple[Design, int]] = [
    (unbalanced, 10_000),
    (complex_linear, 4_000),
    (complex_nonlinear, 4_000),
    (null_piecewise, 4_000),
    (null_confounded, 4_000),
    (nie_wager_a, 4_000),
    (nie_wager_b, 4_000),
    (nie_wager_c, 4_000),
    (nie_wager_d, 4_000),
    (wager_athey_sharp, 4_000),
]
