"""The joint posterior mode, in the parameters as the model names them."""

import warnings

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.graph import Variable

from bayeschoice.graphs.batches import UnbatchableError
from bayeschoice.labels import variable_labels
from bayeschoice.sampling.assembly import Labeller
from bayeschoice.sampling.job import MOST_BATCH_DIMENSIONS, Job
from bayeschoice.sampling.modes import LogDensity, Mode, find_modes
from bayeschoice.sampling.progress import Progress
from bayeschoice.sampling.target import Target

_TIE = 1e-6
_OFFSETS = np.outer([1, -1], 2.0 ** np.arange(-45, 7, 0.5)).ravel()
#: Beyond this a bounded coordinate is at its bound to rounding, and its density may overflow.
_SATURATED = 30.0
#: Climbs stop here, so that an unbounded term cannot swamp the others.
_FURTHEST = 200.0
#: A direction may be a ridge if its curvature is below this share of the coordinates' own.
_FLAT = 0.05
_RIVALS, _MOST_SWEEPS = 4, 100


def map_estimate(model: pm.Model) -> pd.Series:
    """The joint mode of the parameters that are not integrated out.

    It maximises likelihood times prior in the variables as they are named, without the Jacobian
    that a sampler adds. Group effects and other latent variables of a factory are integrated out.

    Returns
    -------
    Series
        Indexed like `estimate`. A mode on a boundary is the boundary. If the density is unbounded
        there, a warning says so. Elements that have no unique mode are NaN, with a warning.
        ``attrs["note"]`` repeats the warning.

    Examples
    --------
    >>> import bayeschoice as bc, pymc as pm
    >>> with pm.Model() as model:
    ...     x = pm.Binomial("x", 10, pm.Beta("p", 0.5, 0.5), observed=3)
    >>> print(f"{bc.map_estimate(model)['p']:.4f}")
    0.2778
    """
    rng = np.random.default_rng(0)  # only for starting points
    job = Job(model, rng, Progress(enabled=False))
    reduction = job.standing.reduction and (
        job.standing.family.mode_reduction or job.standing.reduction
    )
    try:
        target = Target(model, reduction, jacobian=False)
    except UnbatchableError as error:
        raise ValueError(
            f"The joint mode cannot be found, because {error}. For marginal modes use "
            "bc.estimate(idata, loss='zero-one')."
        ) from error
    if not 0 < target.size <= 5 * MOST_BATCH_DIMENSIONS:
        raise ValueError(
            f"The joint mode needs from 1 to {5 * MOST_BATCH_DIMENSIONS} free parameters, and this "
            f"model has {target.size}. For marginal modes use bc.estimate(idata, loss='zero-one')."
        )
    bounded = np.zeros(target.size, bool)
    for variable in target.variables:
        bounded[target.block(variable.name)] = _has_edges(model, variable)

    starts = job.starts(target)
    limit = np.where(bounded, _FURTHEST, np.inf)
    density = _confined(target.log_density, -limit, limit)
    modes = find_modes(density, starts.clip(-limit, limit), 1e10 / target.cost)
    modes = _rivals(modes, bounded)
    # A ridge or a plateau shows when climbs from nearby points end in different places.
    nearby = modes[0].point + _nudges(modes[0], rng) * _reach(modes[0], bounded)
    starts = np.vstack([*(mode.point for mode in modes), nearby[np.isfinite(density(nearby))]])
    summits = np.array([_summit(density, start, bounded) for start in starts])
    heights = density(summits)
    edges, rising = zip(*(_edges(density, x, bounded) for x in summits), strict=True)
    tied = np.array(rising) if any(rising) else heights >= heights.max() - _TIE
    order = [i for i in np.argsort(-heights, kind="stable") if tied[i]]

    values = _named(job, target, np.array(edges)[order])
    spread = np.ptp(_named(job, target, nearby, relabel=False).to_numpy(), axis=0)
    with np.errstate(invalid="ignore"):
        differs = np.ptp(values.to_numpy(), axis=0) > 0.02 * spread + 1e-12 * values.iloc[0].abs()
    mode = values.iloc[0].mask(differs | ~np.isfinite(values.iloc[0])).rename("map_estimate")
    notes = []
    if any(rising):
        notes.append("The posterior density is unbounded: it grows without limit at a boundary.")
    if mode.isna().any():
        names = ", ".join(mode.index[mode.isna()][:10])
        notes.append(f"The maximum is not unique, or is never reached, in {names}.")
    mode.attrs["note"] = " ".join(notes)
    if notes:
        warnings.warn(mode.attrs["note"], stacklevel=2)
    return mode


def _has_edges(model: pm.Model, variable: Variable) -> bool:
    transform = model.rvs_to_transforms[variable]
    return transform is not None and transform.name in ("log", "logodds", "interval", "simplex")


def _confined(log_density: LogDensity, lower: np.ndarray, upper: np.ndarray) -> LogDensity:
    return lambda x: np.where(((lower <= x) & (x <= upper)).all(axis=-1), log_density(x), -np.inf)


def _rivals(modes: list[Mode], bounded: np.ndarray) -> list[Mode]:
    """The highest few. Climbs that ran into the same corner of the bounds count once."""
    distinct: dict[object, Mode] = {}
    for rank, mode in enumerate(sorted(modes, key=lambda mode: -mode.height)):
        corner = np.sign(mode.point) * (bounded & (np.abs(mode.point) > _SATURATED))
        distinct.setdefault(tuple(corner) if corner.any() else rank, mode)
    return list(distinct.values())[:_RIVALS]


def _curvature(mode: Mode) -> tuple[np.ndarray, np.ndarray]:
    """The conditional sd of each coordinate, and the precision in those units."""
    sd = np.sqrt(np.diag(mode.covariance))
    precision = np.linalg.inv(mode.covariance / sd / sd[:, None])
    shrink = np.sqrt(np.diag(precision))
    return sd / shrink, precision / shrink / shrink[:, None]


def _reach(mode: Mode, bounded: np.ndarray) -> np.ndarray:
    """About one conditional sd of each coordinate."""
    return np.minimum(_curvature(mode)[0], np.where(bounded, 1, 1e6 * (1 + np.abs(mode.point))))


def _nudges(mode: Mode, rng: np.random.Generator) -> np.ndarray:
    """Steps of up to one reach: two in all coordinates, and some along any flat directions.

    The first two may cross a ridge squarely, and then climb back to where they began.
    """
    across = np.outer([1, -1], rng.uniform(0.5, 1, len(mode.point)))
    roots, axes = np.linalg.eigh(_curvature(mode)[1])
    flat = axes[:, roots < _FLAT]
    if not flat.size:
        return across
    along = rng.standard_normal((3 if flat.shape[1] > 1 else 1, flat.shape[1])) @ flat.T
    return np.vstack([across, along / np.abs(along).max(axis=1, keepdims=True)])


def _summit(log_density: LogDensity, start: np.ndarray, bounded: np.ndarray) -> np.ndarray:
    """Newton's method, then one coordinate at a time, which also settles on kinks and edges."""
    cornered = bounded & (np.abs(start) > _SATURATED)  # must not leap to the opposite bound
    sides = (np.where(cornered & (side * start < 0), 0, side * np.inf) for side in (-1, 1))
    log_density = _confined(log_density, *sides)
    [mode] = find_modes(log_density, start[None], tolerance=1e-12)
    point, height, reach = mode.point.copy(), mode.height, _reach(mode, bounded)
    for _ in range(_MOST_SWEEPS):
        before = height
        for i in range(len(point)):
            line = np.tile(point, (len(_OFFSETS), 1))
            line[:, i] += _OFFSETS * reach[i]
            along = log_density(line)
            if along.max() > height:
                point, height = line[along.argmax()], along.max()
        if height - before < 1e-14 * (1 + abs(height)):
            break
    return point


def _edges(
    log_density: LogDensity, point: np.ndarray, bounded: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The point moved onto the bounds that it runs to, and whether the density diverges there."""
    moved, rising = point.copy(), False
    for i in np.flatnonzero(bounded):
        line = np.tile(point, (4, 1))
        side = 1 if point[i] > 0 else -1
        line[:, i] = side * np.array([abs(point[i]), abs(point[i]) + 3, 20, 25])
        here, further, near, far = log_density(line)
        inward = log_density(point - side * 5 * np.eye(len(point))[i])
        no_fall = further >= here - 1e-10 * (1 + abs(here))
        if abs(point[i]) > _SATURATED and (no_fall or not np.isfinite(further)):
            moved[i], rising = side * 1e4, rising or far > near + 1e-3
        elif no_fall and (inward < here or abs(point[i]) > 15):
            moved[i] = side * 1e4
    return moved, bool(rising)


def _named(job: Job, target: Target, points: np.ndarray, relabel: bool = True) -> pd.DataFrame:
    """A row for each point, and a column for each element of each variable."""
    draws = job.completed(target.constrain(points), len(points), relabel)
    dataset = Labeller(job.model, 1, len(points)).dataset(job.sampled(draws, np.inf))
    ordered = [dataset[name] for name in job.model.named_vars if name in dataset]
    return pd.DataFrame(
        np.concatenate([x.values.reshape(len(points), -1) for x in ordered], axis=1),
        columns=[label for x in ordered for label in variable_labels(x)],
    )
