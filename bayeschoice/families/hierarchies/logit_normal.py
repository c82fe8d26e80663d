"""A logit-normal distribution for the default prior on a mean probability.

PyMC's own makes a new class at each call, so a graph that holds it is prepared anew for each fit.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import UnitContinuous
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param


class LogitNormalRV(SymbolicRandomVariable):
    name = "logit_normal"
    extended_signature = "[rng],[size],(),()->[rng],()"
    _print_name = ("LogitNormal", "\\operatorname{LogitNormal}")

    @classmethod
    def rv_op(cls, mu: Any, sigma: Any, *, size: Any = None, rng: Any = None) -> Any:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), mu, sigma]
        next_rng, logits = pt.random.normal(
            mu, sigma, size=inputs[1], rng=inputs[0], return_next_rng=True
        )
        return cls(inputs=inputs, outputs=[next_rng, pt.sigmoid(logits)])(*inputs)


class LogitNormal(UnitContinuous):
    rv_type = LogitNormalRV
    rv_op = LogitNormalRV.rv_op

    @classmethod
    def dist(cls, mu: float, sigma: float, **options: Any) -> pt.TensorVariable:
        return super().dist([pt.as_tensor(x, dtype="float64") for x in (mu, sigma)], **options)

    def support_point(rv: Any, size: Any, mu: Any, sigma: Any) -> pt.TensorVariable:
        return pt.sigmoid(mu) if rv_size_is_none(size) else pt.full(size, pt.sigmoid(mu))

    def logp(value: Any, mu: Any, sigma: Any) -> pt.TensorVariable:
        log_p, log_q = pt.log(value), pt.log1p(-value)
        density = pm.Normal.logp(log_p - log_q, mu, sigma) - log_p - log_q
        return pt.switch((value > 0) & (value < 1), density, -np.inf)
