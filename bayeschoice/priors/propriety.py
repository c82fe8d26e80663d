"""What all families need to tell whether a posterior is proper.

They know how their likelihoods behave near zero, and read here how the prior does. Improper priors
that they have no theory for get a numerical test.
"""

import math
from collections.abc import Iterator

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bayeschoice.graphs.batches import UnbatchableError
from bayeschoice.graphs.tape import Tape
from bayeschoice.model import FactoryModel
from bayeschoice.priors import inspection
from bayeschoice.priors.declaration import Prior

#: Two points far out on a log or logit scale, and the least fall between them.
_FAR, _LEAST_FALL = (24.0, 28.0), 0.02
#: A density whose log-log slope grows by more than this towards zero is no power of x or log x.
_BENDING = 0.01


def order_at_zero(prior: Prior, position: int = 0) -> float:
    """The k for which the prior gives (0, s) a mass like s^k. It has infinite mass if k <= 0.

    Infinite where the density vanishes faster than any power, or cannot be read.
    """
    prior = prior.element(position)
    if (power := prior.power) is not None:
        return 1 - power
    if not isinstance(distribution := prior.distribution, Variable):
        return math.inf
    point = pt.dscalar()
    density = Tape([point], [pm.logp(distribution, point)])
    points = np.array([1e-140, 1e-100, 1e-60])
    logs = [np.ravel(density(np.array(x))[0]) for x in points]
    heights = np.array([log[position % len(log)] for log in logs])
    if not np.isfinite(heights).all():
        return math.inf
    nearer, farther = np.diff(heights) / np.diff(np.log(points))
    if nearer - farther > _BENDING:
        return math.inf
    return (2 if prior.squared else 1) * round(1 + nearer, 6)


def vanishes_at_zero(prior: Prior) -> bool:
    """Whether the prior is one distribution, whose density there falls faster than any power."""
    return prior.distribution is not None and order_at_zero(prior) == math.inf


def refuse_flat_ends(model: FactoryModel) -> None:
    """Refuse Haldane's prior, or a computed one, if the posterior does not fall towards an end.

    Each element is moved by itself, and then all of a variable's elements together.
    """
    doubtful = [
        variable
        for variable in model.free_RVs
        if inspection.kind_of(variable) in ("improper_beta", "tabulated")
        if not inspection.is_proper(variable)
    ]
    if not doubtful:
        return
    from bayeschoice.sampling.job import Job
    from bayeschoice.sampling.progress import Progress

    job = Job(model, np.random.default_rng(0), Progress(False))
    try:
        target = job.target
    except UnbatchableError as error:
        raise ValueError(
            f"Nothing shows the posterior to be proper under the prior on {doubtful[0].name!r}: "
            "use a proper prior."
        ) from error
    starts = job.starts(target)
    start = starts[target.log_density(starts).argmax()]
    for variable in doubtful:
        for end, points, volumes in _paths(variable, start, target.block(variable.name)):
            nearer, farther = target.log_density(points) + volumes
            if farther > nearer - _LEAST_FALL:
                raise ValueError(
                    f"The posterior is improper: the prior on {variable.name!r} has infinite mass "
                    f"near {end:g}, and the data do not rule that value out. Use a proper prior, "
                    "such as the default."
                )


def _paths(
    variable: Variable, start: np.ndarray, block: slice
) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
    support = inspection.support_of(variable) or inspection.REAL
    far = np.array(_FAR)[:, None]
    for end, sign in ((support.lower, -1), (support.upper, 1)):
        for moved in [*(slice(i, i + 1) for i in range(block.start, block.stop)), block]:
            points = np.array([start, start])
            if support == inspection.REAL:  # not transformed, so the volume grows with the distance
                points[:, moved] = sign * np.exp(far)
                yield end, points, far[:, 0] * points[0, moved].size
            else:
                points[:, moved] = sign * far * (1 if support.lower > -np.inf else -1)
                yield end, points, np.zeros(2)
