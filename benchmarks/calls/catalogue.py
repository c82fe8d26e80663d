"""The calls to time. Each takes a table, prepares its arguments, and returns the call itself."""

import tempfile
from functools import partial
from pathlib import Path

import arviz as az
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import bayeschoice as bc

matplotlib.use("agg")


def scale():
    return {"sigma": pm.HalfCauchy.dist(2)}


def probability():
    return {"p": pm.Beta.dist(2, 3)}


def concentration():
    return {"concentration": pm.Gamma.dist(2, 0.05)}


#: Each factory's arguments after the table, and a prior of the user's own.
FACTORIES = {
    "normal_mixture": (("mixed", 3), lambda: {"mu": pm.StudentT.dist(4, mu=0, sigma=10)}),
    "hierarchical_normal": (("y", "group"), scale),
    "hierarchical_binomial": (("events", "trials", "group"), concentration),
    "hierarchical_poisson": (("events", "trials", "group"), concentration),
    "rat_hierarchy": (("level",), scale),
    "ar": (("series", 3), scale),
    "ma": (("series", 2), scale),
    "arma": (("series", 2, 1), scale),
    "closed_population": (("closed",), probability),
    "cormack_jolly_seber": (("open",), probability),
    "arnason_schwarz": (("sites",), probability),
    "conjugate": (("events", "poisson"), lambda: {"theta": pm.LogNormal.dist(2, 1)}),
    "linear_regression": (("y ~ x1 + x2 + x3",), scale),
}


def build(factory, data, **options):
    return getattr(bc, factory)(data, *FACTORIES[factory][0], **options)


def fit(model, **options):
    return bc.sample(model, random_seed=1, progressbar=False, **options)


def on_data(call):
    return lambda data: lambda: call(data)


def on_fit(factory, call):
    def prepare(data):
        model = build(factory, data)
        idata = fit(model)
        return lambda: call(model, idata)

    return prepare


def on_effects(call):
    return on_fit("hierarchical_normal", lambda _, idata: call(idata))


def on_model(factory, call):
    return lambda data: partial(call, build(factory, data))


def plain(factory):
    options = {"chains": 1, "cores": 1, "random_seed": 1, "compute_convergence_checks": False}
    return on_data(lambda d: pm.sample(model=build(factory, d), progressbar=False, **options))


def save_and_reopen(idata):
    with tempfile.TemporaryDirectory() as folder:
        idata.to_netcdf(path := Path(folder, "trace.nc"))
        with az.from_netcdf(path) as reopened:
            reopened.load()


def write_and_read_mark(data):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "study.inp")).write_text("\n".join(data["open"] + " 1;"))
        bc.read_mark(path)


def sightings(data):
    animal, occasion = np.nonzero(np.array(data["open"].map(list).tolist()) == "1")
    records = pd.DataFrame({"animal": animal, "occasion": occasion})
    return partial(bc.capture.from_records, records, "animal", "occasion")


def on_states(call):
    """With a value of the parameter for every 30 rows."""
    return lambda data: partial(call, np.linspace(-3, 3, len(data) // 30))


def on_risks(call):
    """With a table of 20 states, and a rule for every 10 rows."""
    return lambda data: partial(call, pd.DataFrame(data[["x1", "x2"]].abs().values.reshape(20, -1)))


def drawn(axes):
    axes.figure.canvas.draw()
    plt.close(axes.figure)


def factory_calls(name):
    priors = FACTORIES[name][1]
    evidence = {"closed_population": lambda: {"N": pm.DiscreteUniform.dist(1, 10**6)}}.get(
        name, dict
    )
    calls = {
        name: on_data(lambda d: fit(build(name, d))),
        f"{name}, own prior": on_data(lambda d: fit(build(name, d, priors=priors()))),
        f"{name}, log likelihood": on_data(
            lambda d: fit(build(name, d), draws=100, log_likelihood=True)
        ),
        f"{name}, predict": on_fit(name, lambda m, i: bc.predict(m, i.isel(draw=slice(100)))),
    }
    if name == "arma":
        calls["forecast"] = on_fit(name, lambda m, i: bc.forecast(m, i, 50))
    if name in ("ar", "ma", "arma"):  # predict fills gaps, and this series has none
        del calls[f"{name}, predict"]
    if name != "linear_regression":  # its default prior is improper
        calls[f"{name}, evidence"] = on_data(
            lambda d: bc.evidence(build(name, d, priors=evidence()), random_seed=1)
        )
    return calls


LOSSES = {
    "squared": "squared",
    "absolute": "absolute",
    "asymmetric": bc.losses.Asymmetric(3, 1),
    "zero-one": "zero-one",
    "zero-one with a tolerance": bc.losses.ZeroOne(0.1),
    "LINEX": bc.losses.Linex(0.5),
    "own loss": lambda theta, d: np.abs(theta - d) ** 1.5,
    "ranks": bc.losses.Ranks(),
}
RATE_LOSSES = {"entropy": bc.losses.Entropy("poisson"), "Hellinger": bc.losses.Hellinger("poisson")}
JOINT_LOSSES = {
    "quadratic": bc.losses.Quadratic(np.eye(3) + 0.5),
    "joint": bc.losses.Joint(lambda theta, d: np.linalg.norm(theta - d, axis=-1)),
}
ACTIONS = {"stay": lambda p: 0 * p["mu"], "go": lambda p: 2 - p["mu"]}
RULES = {"x": lambda x: x, "shrunk": lambda x: 0.9 * x}
FORMULA = "y ~ x1 * x2 * x3"


def estimates(factory, name, losses):
    return {
        f"estimate, {label}": on_fit(factory, lambda _, i, loss=loss: bc.estimate(i, name, loss))
        for label, loss in losses.items()
    }


def curves(theta):
    return bc.risk.curve(RULES, stats.norm, theta)


DECISIONS = {
    **estimates("hierarchical_normal", "theta", LOSSES),
    **estimates("hierarchical_poisson", "theta", RATE_LOSSES),
    **estimates("linear_regression", "beta", JOINT_LOSSES),
    "hpd": on_effects(lambda i: bc.hpd(i, "theta")),
    "hypothesis": on_effects(lambda i: bc.hypothesis(i, lambda p: p["theta"].max("group") > 3)),
    "decide": on_effects(lambda i: bc.decide(i, ACTIONS)),
    "value_of_information": on_effects(lambda i: bc.value_of_information(i, ACTIONS, "tau")),
    "save and reopen": on_effects(save_and_reopen),
}
PLOTS = {
    "posterior": on_effects(lambda i: drawn(bc.plot.posterior(i, "tau"))),
    "expected_loss": on_effects(lambda i: drawn(bc.plot.expected_loss(i, "tau"))),
    "prior_posterior": on_fit(
        "hierarchical_normal", lambda m, i: drawn(bc.plot.prior_posterior(m, i, "tau"))
    ),
    "shrinkage": on_effects(lambda i: drawn(bc.plot.shrinkage(i))),
    "mixture": on_fit("normal_mixture", lambda _, i: drawn(bc.plot.mixture(i))),
    "forecast": on_fit("ar", lambda m, i: drawn(bc.plot.forecast(m, bc.forecast(m, i, 20)))),
    "survival": on_fit("cormack_jolly_seber", lambda _, i: drawn(bc.plot.survival(i))),
    "inclusion": on_data(lambda d: drawn(bc.plot.inclusion(bc.select_variables(d, FORMULA)))),
    "risk": on_states(lambda theta: drawn(bc.plot.risk(curves(theta)))),
    "risk_set": on_risks(lambda t: drawn(bc.plot.risk_set(t.iloc[:2]))),
}
FAMILIES = {
    "cluster": on_fit("normal_mixture", bc.cluster),
    "mixtures.density": on_fit("normal_mixture", lambda _, i: bc.mixtures.density(i)),
    "mixtures.membership": on_fit("normal_mixture", bc.mixtures.membership),
    "mixtures.relabel": on_fit("normal_mixture", lambda _, i: bc.mixtures.relabel(i)),
    "series.acf": on_fit("arma", bc.series.acf),
    "series.residuals": on_fit("arma", bc.series.residuals),
    "series.spectrum": on_fit("arma", bc.series.spectrum),
    "capture.goodness_of_fit": on_fit("cormack_jolly_seber", bc.capture.goodness_of_fit),
    "capture.from_records": sightings,
    "read_mark": on_data(write_and_read_mark),
    "exact.posterior": on_model("conjugate", bc.exact.posterior),
    "exact.predictive": on_data(lambda d: bc.exact.predictive(build("conjugate", d), d)),
    "exact.dirichlet_process": on_data(lambda d: bc.exact.dirichlet_process(d, "y")),
    "regression.exact_moments": on_model("linear_regression", bc.regression.exact_moments),
    "select_variables": on_data(lambda d: bc.select_variables(d, FORMULA)),
    "map_estimate": on_model("arma", bc.map_estimate),
    "compare": on_data(lambda d: bc.compare({p: bc.ar(d, "series", p) for p in (1, 2, 3)})),
    "sample_by": on_data(
        lambda d: bc.sample_by(
            bc.ar,
            d.assign(part=d.index // 300),
            "part",
            y="series",
            p=2,
            sample_options={"progressbar": False},
        )
    ),
}
RISKS = {
    "shrink": on_data(lambda d: bc.shrink(d, "y", 1.0)),
    "risk.curve": on_states(curves),
    "risk.dominates": on_states(lambda theta: bc.risk.dominates(curves(theta), "x", "shrunk")),
    "risk.coverage": on_states(
        lambda theta: bc.risk.coverage(stats.norm, theta, upper=lambda x: x + 2)
    ),
    "risk.james_stein_risk": on_states(lambda theta: bc.risk.james_stein_risk(10, theta**2)),
    "risk.sure": on_states(lambda x: bc.risk.sure(bc.risk.james_stein, x)),
    "risk.minimax": on_risks(bc.risk.minimax),
    "risk.admissible": on_risks(bc.risk.admissible),
    "risk.bayes_rule": on_risks(lambda t: bc.risk.bayes_rule(t, np.full(len(t), 1 / len(t)))),
}
#: These take no data, so the two sizes are the same call.
UNSIZED = {
    "risk.bayes_risk": lambda: bc.risk.bayes_risk(RULES, stats.norm, stats.norm(0, 3)),
    "priors.elicit": lambda: bc.priors.elicit("beta", mean=0.3, interval=(0.1, 0.5)),
    "priors.jeffreys": lambda: bc.priors.jeffreys(pm.Poisson.dist, support=(0, np.inf)),
    "priors.maximum_entropy": lambda: bc.priors.maximum_entropy(range(1, 7), mean=4.5),
    "priors.posterior_bounds": lambda: bc.priors.posterior_bounds(lambda x: -((x - 1) ** 2), 0, 3),
}
CALLS = {
    **{label: call for name in FACTORIES for label, call in factory_calls(name).items()},
    **DECISIONS,
    **{f"plot.{name}": call for name, call in PLOTS.items()},
    **FAMILIES,
    **RISKS,
    "priors.describe": on_model("rat_hierarchy", bc.priors.describe),
    **{label: on_data(lambda _, call=call: call()) for label, call in UNSIZED.items()},
}
