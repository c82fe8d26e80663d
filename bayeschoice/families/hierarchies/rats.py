"""The rat experiment: control, intoxication and treatment, with a placebo and a drug."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from bayeschoice.data import columns
from bayeschoice.families.hierarchies import rat_propriety
from bayeschoice.families.hierarchies.effects import normal_effects
from bayeschoice.families.hierarchies.rat_data import POPULATIONS, RatColumns, RatSummary
from bayeschoice.families.hierarchies.rat_family import RatHierarchy
from bayeschoice.graphs.ops import subgraph
from bayeschoice.model import FactoryModel
from bayeschoice.priors import defaults, inspection
from bayeschoice.priors.declaration import Parameter, Priors, declare

MOST_LEVELS = 4


def rat_hierarchy(
    data: pd.DataFrame,
    y: Hashable,
    rat: Hashable = "rat",
    phase: Hashable = "phase",
    treated: Hashable = "treated",
    phases: Sequence[Hashable] = ("control", "intoxication", "treatment"),
    intoxication_levels: int = 1,
    *,
    priors: Priors = None,
) -> pm.Model:
    """Repeated measurements of each rat: at rest, intoxicated, and then on a placebo or a drug.

    ::

        theta[r] ~ Normal(mu_theta, tau_theta)
        delta[r] ~ Normal(mu_delta, tau_delta)
        xi[r]    ~ Normal(mu_drug, tau_drug) if treated, else Normal(mu_placebo, tau_placebo)

        control      ~ Normal(theta[r], sigma[0])
        intoxication ~ Normal(theta[r] + delta[r], sigma[1])
        treatment    ~ Normal(theta[r] + delta[r] + xi[r], sigma[2])

    and ``drug_effect = mu_drug - mu_placebo``. With s the sd of all measurements, every mean is by
    default ``Normal(0, 2.5 s)``, that of ``mu_theta`` centred on the control measurements, and
    every scale ``HalfNormal(2.5 s)``. A prior 1/tau makes the posterior improper, and is refused.

    Parameters
    ----------
    data, y
        The table, with one row for each measurement, and its column of values. A rat may have any
        number of rows in a phase, or none.
    rat, phase, treated
        The columns of rat labels, of phase labels, and of True or 1 for a rat on the drug.
    phases
        The labels of the three phases, in order.
    intoxication_levels
        From 2 to 4, ``delta`` is a mixture of that many normals, with ``weights`` and a
        ``mu_delta`` and ``tau_delta`` for each level. Levels that share their priors are numbered
        by rising ``mu_delta``.
    priors
        For the four ``mu_*``, the four ``tau_*``, ``sigma`` and ``weights``. A scale may take its
        prior on its square, as in ``tau_drug2``.

    Examples
    --------
    The bundled rats are simulated.

    >>> import bayeschoice as bc
    >>> idata = bc.sample(bc.rat_hierarchy(bc.datasets.load("rats"), "y"), random_seed=1)
    >>> bc.hypothesis(idata, lambda p: p["drug_effect"] > 0).accept
    True
    """
    frame = columns.as_frame(data)
    levels = columns.whole_number(
        intoxication_levels, "intoxication_levels", least=1, most=MOST_LEVELS
    )
    values = columns.numbers(frame, y)
    names = RatColumns(rat, phase, treated, phases)
    rows = names.read(frame)
    names.refuse_gaps(frame, rows)
    if not np.ptp(values):
        raise ValueError(f"Column {y!r} is {values[0]:g} in every row: give data that vary.")
    summary = RatSummary(values, rows)

    with FactoryModel() as model:
        model.label("rat", rows.rats)
        model.label("phase", names.phases)
        model.label("row", rows.labels)
        if levels > 1:
            model.label("level", range(levels))
        declare(model, priors, *_parameters(summary, levels))
        theta = _of_every_rat(model, "theta")
        delta = _of_every_rat(model, "delta")
        xi = _treatment(model, pm.Data("on_drug", rows.treated.astype(int), dims="rat"))
        pm.Deterministic("drug_effect", model["mu_drug"] - model["mu_placebo"])
        rat_index = pm.Data("rat_index", rows.rat, dims="row")
        phase_index = pm.Data("phase_index", rows.phase, dims="row")
        observed = pm.Data("observed_values", values, dims="row")
        level = _level(theta, delta, xi, rat_index, phase_index)
        name = model.observed_name(y)
        pm.Normal(name, level, model["sigma"][phase_index], observed=observed, dims="row")
    rat_propriety.refuse_mass_at_zero(model, summary, values)
    return model.attach(RatHierarchy(model, name, names, rows, summary))


def _parameters(summary: RatSummary, levels: int) -> list[Parameter]:
    means, scales = [], []
    for name in POPULATIONS:
        dims = ("level",) if name == "delta" and levels > 1 else ()
        centre = summary.centre if name == "theta" else 0.0
        means.append(defaults.location(f"mu_{name}", centre, summary.spread, dims))
        scales.append(defaults.scale(f"tau_{name}", summary.spread, dims, closed=not dims))
    weights = Parameter(
        "weights", lambda: pm.Dirichlet.dist(np.ones(levels)), inspection.SIMPLEX, ("level",)
    )
    sigma = defaults.scale("sigma", summary.spread, ("phase",))
    return [*means, *scales, sigma, *([weights] if levels > 1 else [])]


def _of_every_rat(model: FactoryModel, name: str) -> Variable:
    mu, tau = model[f"mu_{name}"], model[f"tau_{name}"]
    if mu.ndim:
        count = len(model.coords["rat"])
        return pm.NormalMixture(name, model["weights"], mu, tau, shape=count, dims="rat")
    return normal_effects(model, name, mu, tau, [f"tau_{name}"], "rat")


def _treatment(model: FactoryModel, on_drug: Variable) -> Variable:
    mean = pt.switch(on_drug, model["mu_drug"], model["mu_placebo"])
    sd = pt.switch(on_drug, model["tau_drug"], model["tau_placebo"])
    return normal_effects(model, "xi", mean, sd, ["tau_drug", "tau_placebo"], "rat")


@subgraph
def _level(
    theta: Variable, delta: Variable, xi: Variable, rat: Variable, phase: Variable
) -> Variable:
    return theta[rat] + (phase > 0) * delta[rat] + (phase > 1) * xi[rat]
