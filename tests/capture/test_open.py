from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import expit

import bayeschoice as bc
from bayeschoice.families.capture.ridges import Straightened
from bayeschoice.graphs.tape import Tape
from bayeschoice.sampling.target import Target
from models.capture import expert_priors
from models.capture.last_product import last_product
from tests.cases.capture import birds, mice
from tests.support import assert_mean, assert_passed

YEARS, WINTERS = [f"y{t}" for t in range(1981, 1988)], [f"y{t}" for t in range(1984, 1990)]
FLOODS = {"flood": [False, True, True, False, False, False]}


def log_likelihoods(model, **point):
    """Each animal's term in the full model, once their sum is seen to be the m-array's."""
    [observed], reduction = model.observed_RVs, model.family.reduction
    inputs = [model[name] for name in reduction.parameters]
    arguments = {x.name: x for x in inputs}
    arguments |= {name: pm.math.constant(x) for name, x in reduction.data.items()}
    full = pm.logp(observed, model["observed_values"], warn_rvs=False)
    values = [np.reshape(point[x.name], x.type.shape).astype(float) for x in inputs]
    terms, total = Tape(inputs, [full, reduction.log_likelihood(**arguments)])(*values)
    assert terms.sum() == pytest.approx(total, rel=1e-10)
    return terms


def table(*histories, **columns):
    return pd.DataFrame({"history": histories, **columns})


def dippers(**options):
    data = bc.capture.from_m_array(bc.datasets.load("dipper_m_array"), "release_year")
    return bc.cormack_jolly_seber(data, "history", "count", **options)


def test_known_probabilities():
    model = bc.cormack_jolly_seber(table("111", "110", "101", "100"), "history")
    found = log_likelihoods(model, phi=0.8, p=0.5)
    np.testing.assert_allclose(np.exp(found), [0.16, 0.24, 0.16, 0.44])
    model = bc.arnason_schwarz(table("A0B", "A00", "AB0"), "history")
    found = log_likelihoods(model, phi=[0.7, 0.6], psi=[[0.8, 0.2], [0.3, 0.7]], p=[0.5, 0.4])
    np.testing.assert_allclose(np.exp(found), [0.029792, 0.548248, 0.041552])


@pytest.mark.parametrize(("sites", "steps"), [("1", 1), ("1", 6), ("AB", 5), ("ABC", 3)])
def test_all_histories_sum_to_one(sites, steps):
    data = table(*(sites[0] + "".join(rest) for rest in product("0" + sites, repeat=steps)))
    rng, size = np.random.default_rng(steps), len(sites)
    formulas = ["~site * time", "~time:site", "~time"] if size > 1 else ["~time", "~time"]
    factory = bc.arnason_schwarz if size > 1 else bc.cormack_jolly_seber
    model = factory(data, "history", None, *formulas, rng.uniform(0.5, 2, steps))
    phi, p = rng.random((2, size * steps))
    psi = rng.dirichlet(np.ones(size), (steps, size))
    assert np.exp(log_likelihoods(model, phi=phi, p=p, psi=psi)).sum() == pytest.approx(1)


def test_losses_intervals_unsampled_occasions_and_time_since_marking():
    data = table("1100", "1.10", "0110", count=[-1, 1, 1])
    model = bc.cormack_jolly_seber(
        data, "history", "count", "~since_marking", intervals=[2, 1, 0.5], marking_classes=2
    )
    never = 1 - 0.9**0.5 * 0.5
    expected = [0.36 * 0.5, 0.36 * 0.9 * 0.5 * never, 0.6 * 0.5 * never]
    np.testing.assert_allclose(np.exp(log_likelihoods(model, phi=[0.6, 0.9], p=0.5)), expected)


def test_regression_on_animals_and_occasions():
    data = table("111", "111", mass=[10.0, 14.0])
    effort = {"effort": [np.nan, 1.0, 5.0]}
    model = bc.cormack_jolly_seber(data, "history", None, "~mass", "~effort", occasions=effort)
    point = {"phi_intercept": 0.3, "phi_beta": 0.2, "p_intercept": -0.1, "p_beta": 0.4}
    expected = expit([-0.1, 0.7]) ** 2 * expit([-0.9, 0.7]).prod()
    np.testing.assert_allclose(np.exp(log_likelihoods(model, **point)), expected)
    posterior = bc.sample(model, random_seed=1)["posterior"]
    np.testing.assert_allclose(posterior["phi"], expit(posterior["phi_intercept"]))
    last = expit(posterior["p_intercept"] + 2 * posterior["p_beta"].sel(p_term="effort"))
    np.testing.assert_allclose(posterior["p"].sel(recapture=3), last)


def test_an_additive_formula_is_reported_by_level():
    model = bc.cormack_jolly_seber(mice(), "history", capture="~age + trend")
    posterior = bc.sample(model, random_seed=1)["posterior"]
    young, slope = posterior["p_beta"].transpose("p_term", ...).values
    expected = expit(posterior["p_intercept"] + young + 2 * slope)
    np.testing.assert_allclose(posterior["p"].sel(age="y", recapture=6), expected)


@pytest.mark.parametrize("formula", ["~age * C(sex)", "0 + age + C(sex) + age:C(sex)"])
def test_crossed_categories_have_a_probability_for_each_cell(formula):
    model = bc.cormack_jolly_seber(mice(), "history", survival=formula)
    assert model["phi"] in model.free_RVs and model.named_vars_to_dims["phi"] == ("age", "sex")


def test_the_units_of_a_covariate_do_not_matter():
    frames = mice(), mice().assign(weight=mice()["weight"] * 1e6 + 1e9)
    models = [bc.cormack_jolly_seber(frame, "history", capture="~weight") for frame in frames]
    first, second = (bc.sample(model, random_seed=1)["posterior"]["p_beta"] for model in models)
    assert_mean(second * 1e6, float(first.mean()), float(first.std()) / 1000**0.5)


@pytest.mark.parametrize(
    ("key", "survival", "capture"),
    [
        ("phi(.)p(.)", "~1", "~1"),
        ("phi(t)p(.)", "~time", "~1"),
        ("phi(.)p(t)", "~1", "~time"),
        ("phi(t)p(t)", "~time", "~time"),
        ("phi(flood)p(.)", "~flood", "~1"),
    ],
)
def test_dippers_reproduce_mark(key, survival, capture, references, reference_data):
    point = dict(references["dipper_cjs_mle"]["values"][key])
    if last := point.get("last_phi_times_p"):
        point |= {"phi": [*point["phi"], 0.8], "p": [*point["p"], last / 0.8]}
    options = {"survival": survival, "capture": capture, "occasions": FLOODS}
    for model in (
        dippers(**options),
        bc.cormack_jolly_seber(reference_data("dipper"), YEARS, **options),
    ):
        assert -2 * log_likelihoods(model, **point).sum() == pytest.approx(point["minus2loglik"])


@pytest.mark.parametrize("name", ["geese_multistate_mle", "dipper_zones_mle"])
def test_several_sites_reproduce_mark(name, references, reference_data):
    geese = name.startswith("geese")
    data = (
        (reference_data("geese"), WINTERS, "freq")
        if geese
        else (reference_data("dipper_zones"), YEARS, None)
    )
    for point in references[name]["values"].values():
        formulas = ("~site" if len(point[x]) > 1 else "~1" for x in ("phi", "p"))
        found = -2 * log_likelihoods(bc.arnason_schwarz(*data, *formulas), **point).sum()
        assert found == pytest.approx(point["minus2loglik"], abs=1e-3)


def test_dipper_posterior_and_evidence():
    posterior = bc.sample(dippers(), random_seed=1)["posterior"]
    for name, mean, sd in (("phi", 0.56165, 0.025109), ("p", 0.89552, 0.028917)):
        assert_mean(posterior[name], mean)
        assert_mean((posterior[name] - mean) ** 2, sd**2)
    evidence = bc.evidence(dippers(), random_seed=1)
    assert evidence.log == pytest.approx(-338.858357, abs=4.5 * evidence.error + 1e-4)


def test_three_occasions():
    idata = bc.sample(last_product(), random_seed=1)
    assert_mean(idata["posterior"]["phi"], [0.5680, 0.6473])
    assert_mean(idata["posterior"]["p"].sel(recapture=2), 0.5344)
    assert_mean(idata["posterior"]["phi_p"], 0.3906)
    notes = bc.estimate(idata)["note"]
    assert notes.index[notes.str.contains("only the product")].tolist() == ["phi[2]", "p[3]"]
    fixed = last_product(priors={"p": [pm.Uniform.dist(), 1]})
    mode = bc.map_estimate(fixed)[["phi[1]", "p[2]", "phi[2]"]]
    np.testing.assert_allclose(mode, [0.55, 0.5455, 0.4], atol=1e-4)
    assert "phi_p" not in fixed.named_vars


@pytest.mark.parametrize(
    ("formulas", "product_name"),
    [
        (("~site * time", "~time * site", "~time"), "phi_psi_p"),
        (("~site * time", "~site * time", "~1"), "phi_psi_p"),
        (("~time", "~time", "~time"), "phi_psi_p"),
    ],
)
def test_ridge_coordinates_keep_the_measure_and_the_products(formulas, product_name):
    data = pd.concat([birds(), table("ACC", "CA0", "0CB", count=4)])
    model = bc.arnason_schwarz(data, "history", "count", *formulas, intervals=[1, 2])
    target, [ridge] = Target(model, model.family.reduction), model.family._ridges
    view = Straightened(target, [ridge], 3)
    point = view.start(np.zeros(target.size)) + np.random.default_rng(1).normal(0, 0.2, target.size)
    steps = 1e-6 * np.eye(target.size)
    jacobian = (view._original(point + steps)[0] - view._original(point - steps)[0]) / 2e-6
    assert view._original(point)[1] == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-6)
    along = np.eye(target.size)[target.block("p").start + ridge.p[0]]
    values = view.constrain(np.array([point, point + along]))
    tape = Tape([model[name] for name in values], [model[product_name]])
    np.testing.assert_allclose(*(tape(*(x[i] for x in values.values()))[0] for i in (0, 1)))


def test_time_dependent_dippers_pass_without_compiling():
    idata = bc.sample(dippers(survival="~time", capture="~time"), random_seed=1)
    assert_passed(idata)
    assert idata["posterior"].attrs["method"] == "importance"
    assert "product" in bc.estimate(idata).loc["p[1987]", "note"]


@pytest.mark.slow
def test_time_dependent_geese_pass_without_nuts(reference_data):
    formulas = "~site * time", "~site * time", "~time"
    idata = bc.sample(
        bc.arnason_schwarz(reference_data("geese"), WINTERS, "freq", *formulas), random_seed=1
    )
    assert_passed(idata)
    assert idata["posterior"].attrs["method"] == "hmc"


def test_notes_mark_what_an_unsampled_occasion_hides():
    data = table("1.11", "1.01", "1.10", "1.00", "0.11", count=[9, 4, 6, 12, 5])
    model = bc.cormack_jolly_seber(data, "history", "count", "~time")
    notes = bc.estimate(bc.sample(model, random_seed=1), "phi")["note"]
    assert notes.str.contains("unsampled").tolist() == [True, True, False]


def test_forbidden_moves_and_the_evidence_of_a_dirichlet():
    data = table("AA", "AB", "BB", "BC", "BA", "CC", count=[3, 1, 2, 1, 1, 2])
    forbidden = [("A", "C"), ("C", "A"), ("C", "B")]
    priors = {"phi": 1, "p": 1, "psi": {"A": pm.Dirichlet.dist([2, 3])}}
    model = bc.arnason_schwarz(data, "history", "count", forbidden=forbidden, priors=priors)
    psi = bc.sample(model, random_seed=1)["posterior"]["psi"].values
    assert_mean(psi[..., 0, :2], [5 / 9, 4 / 9])
    assert_mean(psi[..., 1, :], [2 / 7, 3 / 7, 2 / 7])
    assert (psi[..., 0, 2] == 0).all() and (psi[..., 2, :] == [0, 0, 1]).all()
    evidence = bc.evidence(model, random_seed=1)
    exact = np.log(2 * 3 * 4 * 3 / (5 * 6 * 7 * 8) * 2 / (3 * 4 * 5 * 6))
    assert evidence.log == pytest.approx(exact, abs=4.5 * evidence.error + 1e-4)
    with pytest.raises(ValueError, match=r"Row 4.*forbidden"):
        bc.arnason_schwarz(data, "history", "count", forbidden=[("B", "A")])


def test_the_experts_table_goes_in_by_label():
    model = expert_priors.expert_model(expert_priors.simulated_histories())
    a, b = (x.data for x in model["phi"].owner.inputs[-2:])
    np.testing.assert_allclose(a[0], [5.92, 6.39, 5.92, 6.39, 5.92], atol=0.006)
    np.testing.assert_allclose(b[1], 2.54, atol=0.006)
    p = bc.sample(model, random_seed=1)["posterior"]["p"]
    truth = [mean for mean, _ in expert_priors.CAPTURE.values()]
    assert (abs(p.mean(["chain", "draw"]) - truth) < 3 * p.std(["chain", "draw"])).all()
    with pytest.raises(ValueError, match="each site"):
        bc.arnason_schwarz(
            table("AB00"), "history", survival="~site*time", priors={"phi": [[0.5] * 2] * 3}
        )


def test_a_billion_animals_cost_no_more_than_their_histories():
    data = table("111", "110", "101", "100", count=np.array([16, 24, 16, 44]) * 10**7)
    posterior = bc.sample(bc.cormack_jolly_seber(data, "history", "count"), random_seed=1)[
        "posterior"
    ]
    assert_mean(posterior["phi"], 0.8)


def test_replicates_follow_the_model():
    priors = {"phi": [0.7, 0.6], "psi": [[0.8, 0.2], [0.3, 0.7]], "p": [0.5, 0.4]}
    model = bc.arnason_schwarz(
        table("A0B", "AB0", count=[1, -1]), "history", "count", priors=priors
    )
    idata = bc.sample(model, random_seed=1, log_likelihood=True)
    np.testing.assert_allclose(np.exp(idata["log_likelihood"]["history"][0, 0]), [0.029792, 0.056])
    drawn = bc.predict(model, idata, random_seed=1)["predictions"]
    for animal, history, chance in (
        (0, [1, 0, 2], 0.029792),
        (0, [1, 0, 0], 0.548248),
        (1, [1, 2, 0], 0.056),
    ):
        assert_mean((drawn["history"].values[:, :, animal] == history).all(axis=-1), chance)
    assert_mean(
        drawn["m_array"].sel(release="1 A", next_capture=["3 B", "never"]), [0.059584, 1.096496]
    )


def test_the_check_accepts_the_dippers_and_rejects_transients():
    model = dippers()
    fit = bc.capture.goodness_of_fit(model, bc.sample(model, random_seed=1), random_seed=1)
    assert fit.p_value > 0.01 and fit.table.loc[("1984", "1987"), "observed"] == 2
    assert fit.table["expected"].sum() == pytest.approx(fit.table["observed"].sum())
    model = bc.cormack_jolly_seber(
        table("1111", "1000", "1110", count=[50, 200, 5]), "history", "count"
    )
    assert (
        bc.capture.goodness_of_fit(model, bc.sample(model, random_seed=1), random_seed=1).p_value
        < 0.01
    )


def test_changed_histories_are_sampled_as_changed():
    model = bc.cormack_jolly_seber(table("11", "10", "10"), "history", priors={"p": 1})
    pm.set_data({"observed_values": np.array([[1, 1], [1, 1], [1, 0]], np.int8)}, model)
    assert_mean(bc.sample(model, random_seed=1)["posterior"]["phi"], 3 / 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"survival": "~since_marking"}, "m-array"),
        ({"survival": "~tim"}, "Did you mean 'time'"),
        ({"survival": "~time", "occasions": {"time": range(7)}}, "both"),
        ({"intervals": [1, 2]}, "6 times"),
        ({"intervals": [1, 1, 0, 1, 1, 1]}, "not positive"),
        ({"survival": "~flood + I(2 * trend) + trend", "occasions": FLOODS}, "collinear"),
        ({"occasions": {"flood": [0, 1]}}, "2 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        dippers(**options)
