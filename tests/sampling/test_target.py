"""The batched density against PyMC's compiled one."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

from bayeschoice.sampling.target import Target


def varied_model(shift=0.0):
    rng = np.random.default_rng(0)
    with pm.Model(coords={"unit": list("abc")}) as model:
        level = pm.StudentT("level", 4, mu=0.3 + shift, sigma=2.2)
        scale = pm.HalfStudentT("scale", 3, sigma=1.7)
        effect = pm.Normal("effect", level, scale, dims="unit")
        share = pm.Dirichlet("share", [1.5, 2.0, 3.0])
        cut = pm.Uniform("cut", level - 3.3, level + 4.1)
        bounded = pm.Truncated("bounded", pm.Cauchy.dist(0.2, 1.3), lower=-0.7)
        index = pm.Data("index", rng.integers(0, 3, 12))
        pm.Bernoulli("coin", logit_p=20 * effect[index], observed=rng.integers(0, 2, 12))
        pm.NormalMixture("mixed", share, effect, scale, observed=rng.normal(size=5) + shift)
        covariance = pt.eye(3) * scale + 0.4
        pm.MvNormal("joint", effect, covariance, observed=rng.normal(size=(2, 3)))
        pm.Poisson("count", pt.softplus(cut) + bounded + 0.8, observed=[2, 0, 5])
        pm.Potential("extra", -pt.abs(cut * share[0]))
    return model


@pytest.mark.slow
def test_agrees_with_pymc_at_ordinary_and_extreme_points():
    model = varied_model()
    target, compiled = Target(model, None), model.compile_logp()
    points = np.random.default_rng(1).normal(size=(60, target.size))
    points *= np.repeat([1, 4, 9], 20)[:, None]
    names = [model.rvs_to_values[x].name for x in target.variables]
    blocks = target.split(points)
    expected = [compiled(dict(zip(names, row, strict=True))) for row in zip(*blocks, strict=True)]
    np.testing.assert_allclose(target.log_density(points), expected, rtol=1e-7)


def test_models_of_one_structure_share_a_graph_but_not_their_data():
    first, second = Target(varied_model(0.1), None), Target(varied_model(0.4), None)
    points = np.random.default_rng(1).normal(size=(5, first.size))
    assert first.graph is second.graph
    assert np.all(first.log_density(points) != second.log_density(points))
    np.testing.assert_allclose(first.unconstrain(first.constrain(points)), points, atol=1e-9)


def test_a_bad_point_spoils_only_itself_and_large_logits_stay_exact():
    with pm.Model() as model:
        x = pm.Flat("x")
        pm.Normal("y", 0, x + 50, observed=0.0)
        pm.Bernoulli("coin", logit_p=x, observed=0)
    density = Target(model, None).log_density(np.array([[-60.0], [40.0]]))
    assert density[0] == -np.inf
    assert density[1] == pytest.approx(-40 - np.log(90 * np.sqrt(2 * np.pi)))
