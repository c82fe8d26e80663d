import numpy as np
import pymc as pm
import pytest

import bayeschoice as bc

GALAXY_MODELS = ["k2_equal", "k3_equal", "k3_unequal"]
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]


def galaxy_model(reference):
    data = bc.datasets.load("galaxies").assign(y=lambda d: d["velocity"] / 1000)
    priors = {"mu": pm.Normal.dist(20, 10), "sigma2": pm.InverseGamma.dist(3, 20)}
    equal = reference["equal_variances"]
    return bc.normal_mixture(data, "y", reference["k"], equal_variances=equal, priors=priors)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", GALAXY_MODELS)
def test_galaxies(references, name, seed):
    reference = references["galaxy_marginal_likelihood"]["values"][name]
    model = galaxy_model(reference)
    idata = bc.sample(model, random_seed=seed)
    assert idata.posterior.attrs["r_hat"] <= 1.01
    assert "note" not in idata.posterior.attrs
    for variable, key in {"mu": "means", "sigma": "sds", "weights": "weights"}.items():
        expected = reference[f"sorted_{key}"]
        gaps = idata.posterior[variable].mean(["chain", "draw"]).values - expected["mean"]
        assert np.all(np.abs(gaps) < 0.15 * np.array(expected["sd"]))
    band = bc.mixtures.density(idata, reference["predictive_density"]["x"])
    gaps = band["density"] - reference["predictive_density"]["density"]
    assert np.all(gaps.abs() < 0.15 * (band["upper"] - band["lower"]) / 3)

    evidence = bc.evidence(model, random_seed=seed)
    assert evidence.error <= 0.01
    assert evidence.log == pytest.approx(reference["log_marginal_likelihood"], abs=0.05)


def test_posteriordb(references, reference_data):
    priors = {
        "mu": pm.Normal.dist(0, 2),
        "sigma": pm.HalfNormal.dist(2),
        "weights": pm.Beta.dist(5, 5),
    }
    model = bc.normal_mixture(reference_data("low_dim_gauss_mix"), "y", 2, priors=priors)
    posterior = bc.sample(model, random_seed=1).posterior
    found = {f"{n}[{j + 1}]": posterior[n].values[..., j] for n in ("mu", "sigma") for j in (0, 1)}
    found["theta"] = posterior["weights"].values[..., 0]
    for name, row in references["posteriordb_low_dim_gauss_mix"]["values"]["posterior"].items():
        assert found[name].mean() == pytest.approx(row["mean"], abs=0.15 * row["sd"])
        assert found[name].std() == pytest.approx(row["sd"], rel=0.15)
        quantiles = [row["q05"], row["q50"], row["q95"]]
        assert np.quantile(found[name], [0.05, 0.5, 0.95]) == pytest.approx(
            quantiles, abs=0.3 * row["sd"]
        )
