"""The tests that ranks and coverages must pass."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import stats

#: For one row of a table. A sound library fails some row of twenty less than once in 100 runs.
LEVEL = 0.0005
MOST_MARKED = 0.01
#: A Bayesian interval owes no exact coverage at a fixed point, but 90% should not mean under 80%.
LEAST_COVERAGE = 0.8


class Verdict(NamedTuple):
    """The least p-value of ``tests``, times their number, and the quantity that gave it."""

    p: float
    tests: int
    worst: str

    @property
    def passed(self):
        return self.p >= LEVEL


def uniformity(ranks):
    """A p-value from three exact tests: for a shift, a wrong width, and any other departure."""
    if np.isnan(ranks).any():
        return 0.0
    scores, count = stats.norm.ppf(ranks), len(ranks)
    shift = 2 * stats.norm.sf(abs(scores.sum()) / np.sqrt(count))
    width = 2 * min(stats.chi2.cdf(scores @ scores, count), stats.chi2.sf(scores @ scores, count))
    return min(1.0, 3 * min(shift, width, stats.ks_1samp(ranks, stats.uniform.cdf).pvalue))


def judge_ranks(fits):
    """Test each quantity within each design, over all designs, and over the tiny samples."""
    groups = by_design(fits)
    if len({(fit.factory, fit.label) for fit in fits}) > 1:
        groups |= _gathered(fits, lambda fit: "all")
    groups |= _gathered([fit for fit in fits if fit.tiny], lambda fit: "tiny")
    return _corrected({name: uniformity(ranks) for name, ranks in groups.items()})


def judge_coverage(fits):
    groups = by_design(fits).items()
    return _corrected(
        {name: stats.binom.cdf(x.sum(), len(x), LEAST_COVERAGE) for name, x in groups}
    )


def by_design(fits):
    """The values of each quantity in each design, without those of marked fits."""
    several = len({fit.factory for fit in fits}) > 1
    return _gathered(fits, lambda fit: f"{fit.factory}: {fit.label}" if several else fit.label)


def _gathered(fits, group_of):
    groups = defaultdict(list)
    for fit in fits:
        for name, value in () if fit.mark else fit.values.items():
            groups[f"{name} ({group_of(fit)})"].append(value)
    return {name: np.array(values) for name, values in groups.items()}


def _corrected(p_values):
    if not p_values:
        return Verdict(0.0, 0, "no usable fit")
    worst = min(p_values, key=p_values.get)
    return Verdict(min(1.0, len(p_values) * float(p_values[worst])), len(p_values), worst)
