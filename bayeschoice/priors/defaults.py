"""Default priors for locations and scales, in the units of the data."""

import pymc as pm

from bayeschoice.priors.declaration import Parameter
from bayeschoice.priors.inspection import POSITIVE

#: Default priors are this many times as wide as the data's spread.
WIDTH = 2.5


def location(name: str, centre: float, spread: float, dims: tuple[str, ...] = ()) -> Parameter:
    """A real parameter, by default Normal(centre, 2.5 spread)."""
    return Parameter(name, lambda: pm.Normal.dist(centre, WIDTH * spread), dims=dims)


def scale(name: str, spread: float, dims: tuple[str, ...] = (), closed: bool = False) -> Parameter:
    """A standard deviation, by default HalfNormal(2.5 spread)."""
    return Parameter(
        name, lambda: pm.HalfNormal.dist(WIDTH * spread), POSITIVE, dims, scale=True, closed=closed
    )
