"""Bayes estimates that are means or quantiles, for a batch of elements at once."""

import numpy as np

from .draws import Batch
from .montecarlo import (
    MAX_HILL,
    MAX_K,
    SCREEN_FOR_MAX_K,
    UNESTIMABLE,
    USE_MEDIAN,
    Answers,
    average,
    correlation_time,
    ends_of_sorted,
    heaviness,
    heaviness_of_sorted,
    hill_index,
)
from .support import whole_numbers

_NO_MEAN = "the posterior has no finite mean"
_ROUGH = "with so heavy a tail, mcse understates the error"


def mean(batch: Batch, name: str = "the mean", squared: bool = True) -> Answers:
    """The mean, with the variance as expected loss, which is judged if the loss is ``squared``."""
    found = average(batch.draws)
    answers = Answers.of(found.mean, found.variance, found.mcse)
    moments, tails = batch.recorded("moments"), heaviness(batch.draws, found.time)
    unknown, heavy = np.isnan(moments), tails.k > MAX_K
    answers.refuse(moments <= 1, f"does not exist: {_NO_MEAN}; {USE_MEDIAN}")
    answers.refuse(
        unknown & heavy,
        f"{name} {UNESTIMABLE}: the tail is too heavy ({{k}}); {USE_MEDIAN}",
        tails.k,
    )
    if squared:
        answers.infinite_loss(moments <= 2, "the posterior has no finite variance")
        answers.unknown_loss(unknown & tails.surely_above(MAX_K / 2), tails.k)
    # A tail like a lognormal's has every moment, yet its variance may lie far beyond the draws.
    long_tailed = (moments == np.inf) & (batch.recorded("upper_rate") == 0)
    wide = (batch.recorded("lower_rate") > 0) & (np.sqrt(found.variance) > 3 * np.abs(found.mean))
    rough = heavy | (long_tailed & wide) | (moments <= 2)
    loss_too = rough & (moments > 2) & squared
    answers.remark(rough & ~loss_too, _ROUGH)
    answers.remark(loss_too, f"{_ROUGH}, and the expected loss is too low; prefer loss='absolute'")
    return answers


def weighted_mean(batch: Batch, weights: np.ndarray) -> Answers:
    """Weighted squared loss: E[w theta] / E[w]."""
    total = weights.mean(axis=(1, 2))
    estimate = (weights * batch.draws).mean(axis=(1, 2)) / total
    errors = batch.draws - estimate[:, None, None]
    influence, losses = weights * errors, weights * errors**2
    found = average(influence)
    answers = Answers.of(estimate, losses.mean(axis=(1, 2)), found.mcse / total)
    k = np.maximum(heaviness(weights).upper, heaviness(influence, found.time).k)
    answers.refuse(
        k > MAX_K,
        f"the weighted mean {UNESTIMABLE}: a few draws carry it ({{k}}); {USE_MEDIAN}",
        k,
    )
    tails = heaviness(losses)
    answers.unknown_loss(tails.surely_above(MAX_K), tails.k)
    return answers


def linex(batch: Batch, a: float) -> Answers:
    """LINEX loss: -log E exp(-a theta) / a."""
    ends, size = ends_of_sorted(np.sort(batch.rows)), batch.rows.shape[1]
    extreme = ends[:, 0 if a > 0 else -1]
    powers = batch.draws - extreme[:, None, None]  # so that nothing overflows
    powers *= -a
    mean_exponent = powers.mean(axis=(1, 2))
    # expm1 is slower, but keeps its digits when a is tiny.
    tiny = mean_exponent.max() > -0.01
    found = average((np.expm1 if tiny else np.exp)(powers, out=powers))
    mean_power = found.mean + tiny
    log_mean = np.log1p(found.mean) if tiny else np.log(found.mean)
    expected_loss = np.maximum(log_mean - mean_exponent, 0)
    answers = Answers.of(extreme - log_mean / a, expected_loss, found.mcse / mean_power / abs(a))

    side, quantity = "lower" if a > 0 else "upper", f"E exp({-a:g} theta)"
    remedy = "quantiles exist: use bc.losses.Asymmetric(under, over)"
    rate = batch.recorded(f"{side}_rate")
    answers.refuse(
        rate <= abs(a),
        f"does not exist: the {side} tail makes {quantity} infinite; {remedy}",
    )
    # Even where it is known to be finite, the average may lie beyond the farthest draw.
    time, rising = np.maximum(found.time, 1), ends[:, :: -1 if a > 0 else 1] - extreme[:, None]
    rising *= -a
    hill = hill_index(rising, size)
    k = heaviness_of_sorted(np.exp(rising, out=rising), time, SCREEN_FOR_MAX_K, size).upper
    too_heavy = f"{UNESTIMABLE}: a few draws carry {quantity}"
    answers.refuse(k > MAX_K, f"{too_heavy} ({{k}}); {remedy}, or a smaller |a|", k)
    # Where the other draws underflow there is no tail left to fit.
    few = mean_power < max(0.005, 5 / size)
    alone = few & (mean_exponent < -30)
    beyond = hill > np.where(rate <= 2 * abs(a), MAX_K, MAX_HILL)
    answers.refuse(alone | beyond, f"{too_heavy}; {remedy}, or a smaller |a|")
    answers.remark(hill > np.where(rate <= 2 * abs(a), 0.5, MAX_K), _ROUGH)
    _judge_linear_loss(answers, batch, heaviness_of_sorted(ends, time, SCREEN_FOR_MAX_K, size).k)
    return answers


def quantile(batch: Batch, under: float, over: float) -> Answers:
    """Asymmetric linear loss: the quantile under / (under + over)."""
    level, rows = under / (under + over), batch.rows
    ordered, size = np.sort(rows), rows.shape[1]
    integer = whole_numbers(rows)
    lowest_optimum = max(np.ceil(level * size * (1 - 1e-12)) - 1, 0)
    position = np.where(integer, lowest_optimum, level * (size - 1))
    estimate = _at(ordered, position)

    errors = batch.draws - estimate[:, None, None]
    shortfall = np.maximum(errors, 0).mean(axis=(1, 2))
    expected_loss = (under + over) * shortfall - over * errors.mean(axis=(1, 2))

    # The rank of the true quantile is binomial; two of its standard errors are read off the draws.
    time = correlation_time(np.sign(errors))
    step = np.sqrt(level * (1 - level) * size * time)
    low, high = np.maximum(position - 2 * step, 0), np.minimum(position + 2 * step, size - 1)
    slope = (_at(ordered, high) - _at(ordered, low)) / np.maximum(high - low, 1)
    reach = np.maximum(
        _at(ordered, np.ceil(high)) - estimate, estimate - _at(ordered, np.floor(low))
    )
    answers = Answers.of(estimate, expected_loss, np.where(integer, reach / 2, slope * step))

    beyond = size * min(level, 1 - level)
    end = ordered[:, -1] if level > 0.5 else ordered[:, 0]
    if beyond < 5 and size >= 100:
        open_ended = (rows == end[:, None]).mean(axis=1) < 0.01
        remedy = f"take at least {10 * size / beyond:,.0f} draws, or costs that are less unequal"
        if beyond < 1:
            answers.refuse(open_ended, f"the {level:g} quantile {UNESTIMABLE}: {remedy}")
        answers.remark(open_ended, f"few draws lie beyond it, so mcse is rough: {remedy}")
    tails = heaviness_of_sorted(ordered, np.maximum(time, 1), SCREEN_FOR_MAX_K)
    _judge_linear_loss(answers, batch, tails.k)
    return answers


def _at(ordered: np.ndarray, position: np.ndarray) -> np.ndarray:
    rows, below = np.arange(len(ordered)), position.astype(int)
    first, second = ordered[rows, below], ordered[rows, np.ceil(position).astype(int)]
    return first + (position - below) * (second - first)


def _judge_linear_loss(answers: Answers, batch: Batch, k: np.ndarray) -> None:
    moments = batch.recorded("moments")
    answers.infinite_loss(moments <= 1, _NO_MEAN)
    answers.unknown_loss(np.isnan(moments) & (k > MAX_K), k)
