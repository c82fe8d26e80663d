"""Integrate a rat's three effects out, and draw them back.

A rat's level takes three independent normal steps and is measured with noise after each, so both
jobs are a Kalman recursion of length three. A missing phase has precision 0. Arguments that are
sequences have one entry for each phase, and the entries broadcast.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayeschoice.families.hierarchies.rat_data import POPULATIONS


def misfit(
    observed: Sequence[Any],
    precisions: Sequence[Any],
    steps: Sequence[Any],
    variances: Sequence[Any],
) -> tuple[Any, Any]:
    """det(I + V W) and the quadratic form of a rat's phase means, for tensors or arrays."""
    level, variance, determinant, squares = steps[0], variances[0], None, None
    for k in range(3):
        growth = 1 + variance * precisions[k]
        error = observed[k] - level
        pull = precisions[k] * error / growth
        determinant = growth if k == 0 else determinant * growth
        squares = pull * error if k == 0 else squares + pull * error
        if k < 2:
            level = level + variance * pull + steps[k + 1]
            variance = variance / growth + variances[k + 1]
    return determinant, squares


def draw_effects(
    observed: Sequence[Any],
    precisions: Sequence[Any],
    steps: Sequence[Any],
    variances: Sequence[Any],
    scores: np.ndarray,
) -> None:
    """Turn standard normal ``scores`` into draws of the three effects, in place."""
    # Backwards: what each phase and the later ones say of the level there.
    precision, pull = [None, None, precisions[2]], [None, None, precisions[2] * observed[2]]
    kept: list[Any] = [None] * 3
    for k in (2, 1, 0):
        kept[k] = 1 / (1 + variances[k] * precision[k])
        pull[k] -= precision[k] * steps[k]
        pull[k] *= kept[k]
        precision[k] = precision[k] * kept[k]
        if k:
            precision[k - 1] = precisions[k - 1] + precision[k]
            pull[k - 1] = precisions[k - 1] * observed[k - 1] + pull[k]
    for k, effect in enumerate(scores):
        if k:
            pull[k] -= precision[k] * (scores[0] if k == 1 else scores[0] + scores[1])
        pull[k] *= variances[k]
        effect *= np.sqrt(variances[k] * kept[k])
        effect += pull[k]
        effect += steps[k]


def log_likelihood(
    sigma: Any, centre: Any, treated: Any, ones: Any, counts: Any, replicates: Any, means: Any,
    within: Any, measurements: Any, weights: Any = None, **given: Any,
) -> Any:  # fmt: skip
    """On rows pooled by design or, for a mixture, on one row for each rat."""
    mu, tau = ([given[f"{kind}_{name}"] for name in POPULATIONS] for kind in ("mu", "tau"))
    steps = [mu[0] - centre, mu[1], pt.switch(treated, mu[3], mu[2])]
    variances = [tau[0] ** 2, tau[1] ** 2, pt.switch(treated, tau[3] ** 2, tau[2] ** 2)]
    if weights is None:
        steps = [ones * step for step in steps]
    else:
        steps[1], variances[1] = steps[1][:, None], variances[1][:, None]
    sharpness = 1 / sigma**2
    precisions = [replicates[k] * sharpness[k] for k in range(3)]
    determinant, squares = misfit([means[k] for k in range(3)], precisions, steps, variances)
    if weights is None:
        between = -(counts * pt.log(determinant) + squares).sum() / 2
    else:
        terms = pt.log(weights)[:, None] - (pt.log(determinant) + squares) / 2
        top = terms.max(axis=0)
        between = (top + pt.log(pt.exp(terms - top).sum(axis=0))).sum()
    return between + (measurements * pt.log(sharpness / (2 * np.pi)) - within * sharpness).sum() / 2


def conditionals(
    sigma: Any, rough_means: Any, seen: Any, noise: Any, **given: Any
) -> dict[str, tuple[Any, Any]]:
    """Each population's mean, as its rats' raw effects alone would estimate it."""
    errors = noise @ sigma**2
    return {
        f"mu_{name}": (rough_means[j], seen[j] / (given[f"tau_{name}"] ** 2 + errors[j]))
        for j, name in enumerate(POPULATIONS)
        if not given[f"mu_{name}"].ndim
    }
