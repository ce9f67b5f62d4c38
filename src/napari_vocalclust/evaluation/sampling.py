"""How many errors are left, judging by those in a random sample of stretches. docs/methods/audit.md derives it."""

import numpy as np
from scipy.special import gammaln, logsumexp

from napari_vocalclust.common.arrays import Array

RISK = 0.05
BURST, BURST_WEIGHT = 1.7, 3
"""Errors are taken to come at least this many at a time. That belief weighs as much as so many errors."""
RIVALS = {0: 0.5, 0.15: 0.12, 0.35: 0.12, 0.6: 0.08, 0.8: 0.03, 1.3: 0.03, 2: 0.05, 4: 0.04, 15: 0.03}
"""A number of errors is tested against these multiples of it, with these shares of the stake."""
RATES = np.r_[0, np.geomspace(1e-5, 2, 1000)]


def draw_order(weights: Array, seed: int) -> tuple[Array, Array]:
    """Every row once, each draw in proportion to the weights; and the time of each draw, for `errors_left`."""
    times = np.random.default_rng(seed).exponential(1 / weights)
    order = np.argsort(times)
    return order, times[order]


def errors_left(errors: Array, sizes: Array, exposures: Array, total: float) -> tuple[float, float, float]:
    """The number of errors outside the sample, and a 95 % interval that allows for stopping at any point.

    Args:
        errors: How many each sampled stretch held.
        sizes: Of those stretches; none is 0.
        exposures: Their weights, times the time of the last draw.
        total: The size of all stretches, sampled or not.
    """
    if (unseen := 1 - sizes.sum() / total) < 1e-12:
        return 0.0, 0.0, 0.0
    others = np.exp(-exposures + exposures.min()) / -np.expm1(-exposures)  # how many unseen each stands for
    others *= sizes.sum() / (others @ sizes)
    found = others @ errors
    scatter = np.sum((others * (errors - found * sizes / sizes.sum())) ** 2) * len(sizes) / max(len(sizes) - 1, 1)
    burst = max(BURST, (BURST * BURST_WEIGHT + scatter) / (BURST_WEIGHT + found))
    left = RATES * total
    candidates, multiples = (found + left) / burst, np.array(list(RIVALS))[:, None]
    rivals = _log_likelihood(multiples * candidates, found / burst, unseen)
    evidence = logsumexp(rivals, axis=0, b=np.array(list(RIVALS.values()))[:, None])
    possible = left[evidence - _log_likelihood(candidates, found / burst, unseen) < -np.log(RISK)]
    estimate = float(found * unseen / (1 - unseen))
    return estimate, float(possible.min(initial=estimate)), float(possible.max(initial=estimate))


def _log_likelihood(bursts: Array, found: float, unseen: float) -> Array:
    """Binomial, less the terms that do not depend on the number of bursts."""
    left = np.maximum(bursts - found, 0)
    return np.where(bursts >= found, gammaln(bursts + 1) - gammaln(left + 1) + left * np.log(unseen), -np.inf)
