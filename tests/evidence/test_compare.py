import re

import numpy as np
import pymc as pm
import pytest

import bayeschoice as bc

CRIME = bc.datasets.load("uscrime")
SCHOOLS = bc.datasets.load("eight_schools")


def regression(formula, data=CRIME, **options):
    return bc.linear_regression(data, formula, **options)


def change_in(note):
    return float(re.search(r"10x wider: log evidence (?:about )?([+-][\d.]+)", note)[1])


def test_row_order_and_names_do_not_matter_and_the_prior_does():
    other = CRIME[::-1].rename(columns={"y": "rate"})
    models = {"a": regression("y ~ Ed"), "b": regression("rate ~ Ed", other)}
    table = bc.compare(models, prior={"b": 3, "a": 1})
    assert list(table.columns) == ["log_evidence", "error", "probability", "note"]
    assert table["probability"].tolist() == pytest.approx([0.25, 0.75])
    assert table["note"].tolist() == ["", ""]
    with pytest.raises(ValueError, match="prior must"):
        bc.compare(models, prior=[1, -1])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: regression("log(y) ~ Ed"), "different data"),
        (lambda: regression("y ~ Ed", CRIME[1:]), "47 and 46"),
        (lambda: regression("y ~ Ed - 1"), "improper prior on 'intercept'"),
        (lambda: regression("y ~ Ed", priors={"sigma": bc.priors.power(2)}), "'sigma'"),
        (lambda: regression("y ~ Ed", priors={"beta": pm.Flat.dist()}), "'beta'"),
    ],
)
def test_refusals(other, message):
    with pytest.raises(ValueError, match=message):
        bc.compare({"a": regression("y ~ Ed"), "b": other()})


def test_flat_priors_on_different_terms_are_not_shared():
    models = {x: regression(f"y ~ {x}", priors={"beta": pm.Flat.dist()}) for x in ("Ed", "Po1")}
    with pytest.raises(ValueError, match="'beta'"):
        bc.compare(models)


def test_note_for_the_g_prior():
    null = regression("y ~ 1")
    default, wide = (
        bc.compare({"null": null, "full": regression("y ~ Po1 + Ed", g=g)}) for g in (None, 4700)
    )
    change = np.diff(wide["log_evidence"] - default["log_evidence"]).item()
    assert change_in(default["note"]["full"]) == pytest.approx(change, abs=0.006)
    assert default["note"]["null"] == wide["note"]["full"] == ""


@pytest.mark.parametrize(("name", "schools"), [("mu", 8), ("tau", 8), ("tau", 2)])
def test_note_agrees_with_a_wider_model(name, schools):
    def build(**priors):
        return bc.hierarchical_normal(SCHOOLS[:schools], "effect", se="se", priors=priors)

    model = build()
    centre, width = (x.data.item() for x in model.priors_in_force[name].parts[0].owner.inputs[-2:])
    wider = pm.Normal.dist(centre, 10 * width) if name == "mu" else pm.HalfNormal.dist(10 * width)
    models = {"default": model, "null": build(**{name: 0}), "wide": build(**{name: wider})}
    table = bc.compare(models, random_seed=1)
    change = table["log_evidence"]["wide"] - table["log_evidence"]["default"]
    assert change_in(table["note"]["default"]) == pytest.approx(change, abs=0.1)
    assert table["note"]["null"] == table["note"]["wide"] == ""


def test_the_note_is_short():
    models = {"null": regression("y ~ 1"), "full": regression("y ~ Ed")}
    form = r"default beta prior 10x wider: log evidence -\d\.\d\d, probability 0\.\d+"
    assert re.fullmatch(form, bc.compare(models)["note"]["full"])
