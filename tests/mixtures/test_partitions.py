import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeschoice as bc
from models.mixtures.allocations import DATA
from tests.support import assert_mean


def partitions(n):
    if not n:
        return [[]]
    return [[*head, c] for head in partitions(n - 1) for c in range(max(head, default=-1) + 2)]


def shares(idata, y):
    weights, mu, sigma = (idata.posterior[n].values[:, :, None] for n in ("weights", "mu", "sigma"))
    terms = weights * stats.norm.pdf(np.asarray(y)[:, None], mu, sigma)
    return terms / terms.sum(axis=3, keepdims=True)


@pytest.mark.parametrize("loss", ["vi", "binder"])
def test_no_partition_of_seven_rows_is_better(loss):
    prior = bc.priors.normal_inverse_gamma(1, 0.05, 4, 1)
    model = bc.normal_mixture(DATA, "x", 3, priors={("mu", "sigma2"): prior})
    idata = bc.sample(model, random_seed=1)
    levels = np.random.default_rng(1).random((4000, 7, 1))
    truth = (shares(idata, DATA["x"]).reshape(4000, 7, 3).cumsum(axis=2) < levels).sum(axis=2)
    together = truth[:, :, None] == truth[:, None]

    def expected_loss(clusters):
        joined = np.equal.outer(clusters, clusters)
        if loss == "binder":
            return (joined != together).mean()
        return np.log(joined.sum(1) * together.sum(2) / (joined & together).sum(2) ** 2).mean()

    found = bc.cluster(model, idata, loss)["cluster"].to_numpy()
    assert expected_loss(found) == min(map(expected_loss, partitions(7)))


@pytest.mark.parametrize("loss", ["vi", "binder"])
def test_a_large_sample_is_cut_near_the_true_boundary(loss):
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"y": rng.normal(rng.choice([0, 5], 20_000))}, index=np.arange(20_000) * 2)
    model = bc.normal_mixture(data, "y", 2)
    idata = bc.sample(model, random_seed=1)
    found = bc.cluster(model, idata, loss)
    assert found.index.equals(data.index)
    clear = (data["y"] - 2.5).abs() > 0.3
    assert (
        found["cluster"][clear].tolist()
        == ((data["y"][clear] > 2.5) * found["cluster"].max()).tolist()
    )
    likeliest = bc.mixtures.membership(model, idata).max(axis=1)
    np.testing.assert_allclose(found["probability"][clear], likeliest[clear], atol=1e-9)


def test_spare_components_make_no_clusters():
    data = pd.DataFrame({"y": np.random.default_rng(1).normal(np.repeat([0, 12], 60))})
    model = bc.normal_mixture(data, "y", 4)
    found = bc.cluster(model, bc.sample(model, random_seed=1))
    assert found["cluster"].tolist() == [0] * 60 + [1] * 60
    assert found["probability"].min() > 0.95


def test_predictions():
    model = bc.normal_mixture(bc.datasets.load("faithful"), "waiting", 2)
    idata = bc.sample(model, random_seed=1)
    mean = float((idata.posterior["weights"] * idata.posterior["mu"]).sum("component").mean())
    assert_mean(bc.predict(model, idata, random_seed=1).predictions["waiting"], mean)
    new = pd.DataFrame({"waiting": [50, 67, 90]}, index=["a", "b", "c"])
    predictions = bc.predict(model, idata, new, random_seed=1).predictions
    assert_mean(predictions["waiting"], mean)
    expected = shares(idata, new["waiting"])
    np.testing.assert_allclose(predictions["membership"], expected, atol=1e-12)
    table = bc.mixtures.membership(model, idata, new)
    np.testing.assert_allclose(table.loc[["a", "b", "c"]], expected.mean(axis=(0, 1)), atol=1e-12)
    with pytest.raises(ValueError, match="Unknown loss 'rand'"):
        bc.cluster(model, idata, "rand")
