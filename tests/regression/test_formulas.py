import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayeschoice as bc
from bayeschoice.data.collinearity import collinear_columns
from bayeschoice.data.formulas import design, response_and_design


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "x": [1.0, 2, 4, 9, 3, 5],
            "g": list("bacabc"),
            "k": [2, 1, 2, 1, 1, 2],
            "on": [True, False, True, True, False, False],
            "body mass": [3.0, 1, 4, 1, 5, 9],
            "a.b": [2.0, 7, 1, 8, 2, 8],
        },
        index=list("uvwxyz"),
    )


def test_treatment_coding_and_centres(frame):
    found = design(frame, "x * g + on")
    assert found.names == ("x", "g[T.b]", "g[T.c]", "on", "x:g[T.b]", "x:g[T.c]")
    assert found.terms == {"x": (0,), "g": (1, 2), "on": (3,), "x:g": (4, 5)}
    assert found.variables == ("x", "g", "on")
    assert_array_equal(found.matrix[0], [1, 1, 0, 1, 1, 0])
    assert_allclose(found.centres, [4, 0, 0, 0.5, 0, 0])
    assert_allclose(design(frame, "x:g").centres, [4, 0, 0])


def test_intercept(frame):
    assert design(frame, "~1").matrix.shape == (6, 0)
    assert design(frame, "~ x").has_intercept
    without = design(frame, "0 + g")
    assert not without.has_intercept
    assert without.names == ("g[a]", "g[b]", "g[c]")


@pytest.mark.parametrize(
    "formula",
    [
        "log(`body mass`) + `a.b` + sqrt(`a.b`)",
        "a.b + C(k)",
        "body mass",
        ["body mass", "g"],
        "center(x) + poly(k, 1) + bs(x, df=4)",
        "C(g, contr.treatment('b')) + I(x**2) + np.sin(x)",
        "k:x + C(k)",
        "I(g == 'a') + C(x > 3)",
        ".",
    ],
)
def test_new_rows_get_the_same_columns_after_pickling(frame, formula):
    found = pickle.loads(pickle.dumps(design(frame, formula)))
    assert found.matrix.dtype == np.float64
    assert_allclose(found.for_rows(frame.iloc[[3, 0]]), found.matrix[[3, 0]], atol=1e-12)
    assert_allclose(design(frame[::-1], formula).matrix, found.matrix[::-1], atol=1e-12)


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_other_dtypes(frame, backend):
    formula = "x + g + on + C(k)"
    found = design(frame.convert_dtypes(dtype_backend=backend), formula)
    assert found.names == design(frame, formula).names
    assert_array_equal(found.matrix, design(frame, formula).matrix)


def test_categorical_keeps_its_order_and_loses_unused_levels(frame):
    frame["g"] = pd.Categorical(frame["g"], categories=list("zcba"))
    assert design(frame, "g").names == ("g[T.b]", "g[T.a]")


def test_labels_and_names_stay_text():
    frame = pd.DataFrame({"1/0": ["{1/0}", "__a", "{1/0}", "exit()"], "C": [1, 2, 3, 5]})
    assert design(frame, ".").names == ("1/0[T.exit()]", "1/0[T.{1/0}]", "C")


def test_dot_leaves_out_the_response(frame):
    response, found = response_and_design(frame, "log(`a.b`) ~ . - g")
    assert_allclose(response.matrix[:, 0], np.log(frame["a.b"]))
    assert found.names == ("x", "k", "on", "body mass")


@pytest.mark.parametrize(
    ("values", "formula", "message"),
    [
        ([1, np.nan, 2], "v", "'v', row 1.*missing"),
        (["a", None, "b"], "v", "'v', row 1.*missing"),
        ([1, np.inf, 2], "v", "'v', row 1.*infinite"),
        (["1", "2,5", "3,1"], "v", "'v', row 1.*decimal comma"),
        (["1", "n.d.", "3"], "v", "'v', row 1.*text"),
        ([1, 0, 2], "log(v)", r"'v', row 1.*log\(v\)"),
        (["a", "a", "a"], "v", "one level"),
        ([1, 2, 3], "w", "no column 'w'"),
        ([1, 2, 3], "open(v)", "no function 'open'"),
        ([1, 2, 3], "v v", "back-quotes"),
        ([1, 2, 3], "y ~ v", "right-hand side"),
        ([1, 2, 3], "(a + b + c + d + e + f)**12", "expands"),
        ([f"id{i}" for i in range(5000)], "v", "'v'.*5,000 levels"),
        (np.arange(5000), "C(v + 1)", "5,000 levels"),
    ],
)
def test_bad_input_is_named(values, formula, message):
    with pytest.raises(ValueError, match=message):
        design(pd.DataFrame({"v": values}), formula)


def test_bad_new_rows_are_named(frame):
    with pytest.raises(ValueError, match=r"'g', row 'u'.*'d' is a level"):
        design(frame, "g").for_rows(frame.assign(g="d"))
    with pytest.raises(ValueError, match="outside"):
        design(frame, "C(k + 1)").for_rows(frame.assign(k=7))
    with pytest.raises(ValueError, match=r"center\(x\)"):
        design(frame, "I(x - x.mean())").for_rows(frame)


def test_collinear_columns_in_any_units():
    a, b, c = np.random.default_rng(1).normal(size=(3, 50))
    matrix = np.column_stack([a + 1e9, b * 1e-6, c, 1e6 * (a - b) + 3, np.full(50, 0.1)])
    assert collinear_columns(matrix, "abcde") == {"d": ["a", "b"], "e": []}
    assert collinear_columns(matrix[:, :3], "abc") == {}


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [("x + x^2", "I(x**2)"), ("`body mass`**3", "I(`body mass`**3)"), ("log(x)^2", "I(log(x)**2)")],
)
def test_a_bare_power_is_not_silently_dropped(frame, formula, remedy):
    with pytest.raises(ValueError, match="For a power") as caught:
        design(frame, formula)
    assert remedy in str(caught.value)
    assert len(design(frame, remedy).names) == 1
    assert design(frame, "(x + k)^2").names == ("x", "k", "x:k")


def test_dates_are_pointed_to_categories(frame):
    dated = frame.assign(day=pd.to_datetime(frame["k"], unit="D"))
    with pytest.raises(ValueError, match=r"is a date.*write C\(day\)"):
        design(dated, "day")
    assert_array_equal(design(dated, "C(day)").matrix[:, 0], frame["k"] == 2)


@pytest.mark.parametrize("formula", ["C(`class`)", "x:C(class)", "log(`lambda`)", "I(`True` * x)"])
def test_a_keyword_inside_a_call_is_named(frame, formula):
    frame = frame.assign(**dict.fromkeys(["class", "lambda", "True"], frame["k"]))
    with pytest.raises(ValueError, match=r"is a Python keyword.*data.rename"):
        design(frame, formula)
    assert design(frame, "class + `lambda`").names == ("class", "lambda")


def test_names_that_look_alike_inside_a_call_stay_apart(frame):
    frame = frame.assign(**{"body_mass": frame["x"], "body mass dry": 1, "dose_\u00b5g": 2})
    found = design(frame, "I(`body mass` - body_mass) + I(x * dose_\u00b5g)").matrix
    assert_array_equal(found.T, [frame["body mass"] - frame["x"], 2 * frame["x"]])
    with pytest.raises(ValueError, match="begins with another"):
        design(frame, "I(`body mass dry` / `body mass`)")


def _predict(model, frame):
    return bc.predict(model, bc.sample(model, random_seed=1), frame)


def _forecast(model, frame):
    return bc.forecast(model, bc.sample(model, random_seed=1), len(frame), frame)


#: Every public call that takes a formula, given a frame and a right-hand side in ``g``.
USES = {
    "linear_regression": lambda d, f: _predict(bc.linear_regression(d, f"y ~ {f}"), d),
    "select_variables": lambda d, f: bc.select_variables(d, f"y ~ {f}"),
    "hierarchical_normal": lambda d, f: bc.hierarchical_normal(d, "y", se="n", covariates=f),
    "hierarchical_binomial": lambda d, f: bc.hierarchical_binomial(d, "k", "n", covariates=f),
    "hierarchical_poisson": lambda d, f: bc.hierarchical_poisson(d, "k", covariates=f),
    "arma": lambda d, f: _forecast(bc.arma(d, "y", 1, 0, covariates=f), d),
    "shrink": lambda d, f: bc.shrink(d, "y", 1.0, toward=f"~{f}"),
    "cormack_jolly_seber": lambda d, f: bc.cormack_jolly_seber(d, "h", None, f, f"{f} + time"),
    "arnason_schwarz": lambda d, f: bc.arnason_schwarz(d, "sites", None, f"{f} + site", f, "g"),
    "occasions": lambda d, f: bc.cormack_jolly_seber(
        pd.DataFrame({"h": ["1" * len(d)]}), "h", None, f"{f} + trend", occasions=d[["g"]]
    ),
}


@pytest.fixture
def spy(tmp_path):
    """Code that leaves a file behind if it is ever run."""
    yield f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("formula", ["g", "C(g)"])
@pytest.mark.parametrize("use", USES)
def test_cells_and_labels_are_never_evaluated(use, formula, spy):
    rng, labels = np.random.default_rng(1), [spy, f"{{{spy}}}", f"a` + I({spy}) + `b"]
    frame = pd.DataFrame(
        {"g": labels * 6, "y": rng.normal(size=18), "k": rng.integers(9, size=18), "n": 9}
    )
    assert (
        USES[use](frame.assign(h=["1101", "0110"] * 9, sites=["A0B", "BB0"] * 9), formula)
        is not None
    )


def test_names_from_a_header_are_never_evaluated(frame, spy):
    name = f"x` + I({spy}) + `k"
    frame = frame[["x", "k"]].assign(**{name: frame["a.b"], spy: frame["body mass"]})
    assert design(frame, ".").names == ("x", "k", name, spy)
    assert design(frame, [spy]).names == (spy,)
    for given in (name, [name]):
        with pytest.raises(ValueError, match="back-quote"):
            design(frame, given)


@pytest.mark.parametrize("one", [1, "1"])
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ `0` + `1` + `2`", "y ~ `0` + I(`1`) + `2`"])
def test_a_column_called_1_is_not_the_intercept(one, formula):
    values = np.random.default_rng(1).normal(size=(9, 4))
    data = pd.DataFrame(values, columns=[0, one, 2, "y"])
    _, found = response_and_design(data, formula)
    assert found.has_intercept
    assert found.names[1] in ("1", "I(`1`)")
    assert_array_equal(found.matrix, values[:, :3])
    assert_array_equal(found.for_rows(data[:2]), values[:2, :3])
    assert_array_equal(design(data, [one]).matrix, values[:, [1]])


@pytest.mark.parametrize("term", ["bs(x, df=10**6)", "poly(x, 10**6)", "cr(x, df=5000)"])
def test_a_huge_basis_is_refused_before_it_is_made(frame, term):
    with pytest.raises(ValueError, match="limit of 2,000"):
        design(frame, term)
