"""Zero-one loss: the most probable value, the peak of the density, or the best window."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .density import Density, density, density_of_steps, smoothed_counts
from .draws import join_notes
from .expectation import ExpectedLoss, LossFunction
from .montecarlo import Answer, average, correlation_time, mean_and_error
from .smoothing import HillFit
from .support import Support

_REPLICATES = 200
_RIVALS = 12
#: Below the top of the log density, in its standard errors. This and the factors on the signs of
#: bias were set by simulating triangular, asymmetric Laplace and smooth densities.
_SHOULDER = 48
_QUARTILES = np.array([0.25, 0.5, 0.75])


def mode(found: Support) -> Answer:
    """The marginal mode of one element."""
    draws = found.draws
    if found.steps is None:
        if found.atoms.any():
            return _most_frequent(draws, found.values[found.atoms], found.counts[found.atoms])
        return _peak(density(found))
    if (smooth := density_of_steps(found)) is None:
        return _most_frequent(draws, found.values, found.counts)
    expected, own = smoothed_counts(found, smooth)
    # Where neighbours differ by more than their noise, counting beats smoothing.
    counted = _most_frequent(draws, found.values, found.counts)
    if own[expected.argmax()] or own[found.counts.argmax()]:
        return counted
    peak = _peak(smooth, found)
    unit = (found.values[-1] - found.values[0]) / found.steps[-1]
    step = np.clip(np.rint(peak.estimate), 0, found.steps[-1])
    value = np.interp(step, found.steps, found.values)
    value = np.rint(value) if found.integer else value
    reach = np.floor(abs(peak.estimate - step) + 2 * peak.mcse + 0.6)
    if counted.mcse < unit * reach / 2 and found.counts.max() >= 400:
        return counted
    probability = float(smooth(peak.estimate))
    return Answer(float(value), 1 - probability, unit * reach / 2, peak.note)


def _most_frequent(draws: np.ndarray, values: np.ndarray, counts: np.ndarray) -> Answer:
    best, *others = values[np.argsort(-counts, kind="stable")[:_RIVALS]]
    rivals = []
    if others:
        leads = average(np.stack([(draws == best).view(np.int8) - (draws == x) for x in others]))
        rivals = [others[i] for i in np.flatnonzero(leads.mean <= 2 * leads.mcse)]
    note = f"{rivals[0]:.6g} is about as probable" if rivals else ""
    reach = max((abs(other - best) for other in rivals), default=0.0)
    return Answer(float(best), 1 - counts.max() / draws.size, reach / 2, note)


class _Summit(NamedTuple):
    place: float
    error: float
    height: float
    height_error: float


@lru_cache(maxsize=8)
def _noise(cells: int) -> np.ndarray:
    """A fixed seed makes the answer a function of the draws."""
    return np.random.default_rng(0).standard_normal((_REPLICATES, cells))


def _lean(fit: HillFit) -> float:
    """How far the summit lies from the middle of its shoulders, taken to the other side.

    Smoothing rounds a lopsided corner and moves it towards its gentler slope. A few thousand
    draws cannot tell that from a smooth peak, but the shoulders still show the imbalance.
    """
    cells, curve, summit = fit.cells, fit.curves[fit.sharp], fit.summit[fit.sharp]
    score = np.interp(summit, fit.values, cells.scores)
    top = np.abs(cells.centres - score).argmin()
    level = curve[top] - _SHOULDER * fit.errors[fit.sharp].min()
    shoulders = sum(
        np.interp(-level, np.maximum.accumulate(-curve[top::side]), cells.centres[top::side])
        for side in (-1, 1)
    )
    return abs(np.interp(2 * score - shoulders / 2, cells.scores, fit.values) - summit)


def _summit(found: Support, fit: HillFit) -> _Summit:
    """Errors by smoothing noisy copies of the fit, and bias from its shape and bandwidth."""
    time, share_error = found.time, 0.0
    seen = np.cumsum(fit.counts)
    low_quartile, middle, high_quartile = fit.values[np.searchsorted(seen, seen[-1] * _QUARTILES)]
    if len(fit.values) < len(found.values):
        inside = (found.draws >= fit.values[0]) & (found.draws <= fit.values[-1])
        time = correlation_time((np.sign(found.draws - middle) * inside)[None])[0]
        share, share_error = mean_and_error(inside)
        share_error /= share
    repeats = (fit.counts @ fit.counts) / seen[-1]
    sds = np.sqrt(max(time / repeats, 1) / fit.cells.effective)
    noise = _noise(len(sds)) @ (fit.cells.smoothers[fit.sharp] * sds).T
    places = fit.summits(fit.curves[fit.sharp] + noise, fit.errors[fit.sharp])
    scatter = np.sort(np.abs(places - fit.mode))[round(0.95 * (_REPLICATES - 1))] / 2
    # At a kink the bias falls slowly with the bandwidth: two steps remove less than half of it.
    shifts = [fit.summit[fit.finer(steps)] - fit.summit[fit.choice] for steps in (2, 3)]
    bias = math.hypot(2 * shifts[0], 1.2 * shifts[1], 0.8 * _lean(fit))
    if fit.mode in (fit.values[0], fit.values[-1]):
        # Smoothing cannot move a boundary, but a shallow peak may have been taken for one.
        shallow = scatter > 0.15 * (high_quartile - low_quartile)
        bias = scatter / 2 if shallow else 0.0
    # The summit is found as a rank, and the draw of that rank has an error of its own.
    rank = np.searchsorted(fit.values, fit.mode)
    step = 2 + np.sqrt(rank * (1 - rank / len(fit.values)) * max(time / fit.counts.mean(), 1))
    low, high = np.interp([rank - step, rank + step], np.arange(len(fit.values)), fit.values)
    error = np.sqrt(scatter**2 + bias**2 + ((high - low) / 2) ** 2)

    height_error = np.hypot(np.sqrt(np.vecdot(noise.T, noise.T).min() / _REPLICATES), share_error)
    return _Summit(fit.mode, float(error), fit.height, height_error)


def _peak(smooth: Density, discrete: Support | None = None) -> Answer:
    fits = sorted(smooth.fits, key=lambda fit: -fit.height)[:_RIVALS]
    best, *others = (_summit(smooth.found, fit) for fit in fits)
    error, note = best.error, ""
    low, high = fits[0].values[[len(fits[0].values) // 10, -1 - len(fits[0].values) // 10]]
    if error > 0.25 * (high - low):
        note = "the density has no clear peak"
    for other in others:
        lead = (best.height - other.height) / np.hypot(best.height_error, other.height_error)
        if lead < 3:
            place = other.place
            if discrete is not None and discrete.steps is not None:
                place = discrete.values[np.abs(discrete.steps - place).argmin()]
            note = join_notes(note, f"another mode, near {place:.4g}, is about as high")
            error = max(error, abs(other.place - best.place) / 2 + other.error)
    return Answer(best.place, 1.0, error, note)


def best_window(found: Support, loss: LossFunction, tolerance: float) -> Answer:
    """The d that maximises P(|theta - d| <= tolerance)."""
    risk = ExpectedLoss(found.draws, loss)
    values, seen = found.values, np.r_[0, np.cumsum(found.counts)]
    if len(values) == 1:
        return mode(found)
    if found.integer:
        tolerance = np.floor(tolerance)
        if tolerance == 0:
            return mode(found)
    stops = np.searchsorted(values, values + 2 * tolerance, side="right")
    held = seen[stops] - seen[:-1]
    centres = (values + values[stops - 1]) / 2
    if found.integer:
        centres = np.floor(centres)
    best = int(held.argmax())
    estimate, error = centres[best], np.inf

    if found.steps is None and not found.atoms.any() and held[best] < 0.9 * found.draws.size:
        # The fullest window of a continuous variable follows the noise; smoothing does not.
        smooth = density(found)
        areas = np.diff(values) * np.minimum(smooth.heights[1:], smooth.heights[:-1])
        cdf = np.r_[0, np.cumsum(areas * (np.diff(smooth.hill) == 0))]
        places = np.r_[values + tolerance, values - tolerance]
        mass = np.interp(places + tolerance, values, cdf) - np.interp(
            places - tolerance, values, cdf
        )
        estimate = places[mass.argmax()]
        peak = _peak(smooth)
        if abs(peak.estimate - estimate) <= tolerance + peak.mcse and mass.max() < 0.3:
            error = peak.mcse

    apart = np.abs(centres - estimate) > 2 * tolerance
    rivals = [centres[apart][held[apart].argmax()]] if apart.any() else []
    if found.integer:
        rivals += [estimate - 1, estimate + 1]
    if np.isfinite(error):
        return Answer(float(estimate), risk(estimate), error, peak.note)
    error, note = risk.error(estimate, rivals, rough=True)
    return Answer(float(estimate), risk(estimate), error, note)
