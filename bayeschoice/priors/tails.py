"""Record on a trace what priors and a likelihood imply for the posterior's tails."""

import math
from collections.abc import Mapping

import xarray as xr

from bayeschoice.priors.declaration import Prior
from bayeschoice.trace import Tails, record_tails


def posterior_tails(prior: Prior, moments: float | None) -> Tails:
    """The tails under a likelihood that falls off like a power, given where the moments end."""
    if prior.tails.moments is None or moments is None:
        return Tails()
    if moments == math.inf and prior.tails.moments < math.inf:
        return Tails(moments)
    return Tails(moments, prior.tails.lower_rate, prior.tails.upper_rate)


def record_all(posterior: xr.Dataset, tails: Mapping[str, Tails]) -> None:
    """Record tails on those of the named variables that the trace has, and on their squares."""
    for name, own in tails.items():
        if name in posterior:
            record_tails(posterior.variables[name], own)
        if f"{name}2" in posterior and own.moments is not None:
            record_tails(posterior.variables[f"{name}2"], Tails(own.moments / 2, math.inf))
