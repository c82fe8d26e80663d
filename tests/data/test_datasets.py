from importlib.resources import files

import numpy as np
import pytest

import bayeschoice as bc

PUBLISHED_ROWS = {
    "deer_mice": 38, "dipper_m_array": 6, "efron_morris": 18, "eight_schools": 8, "faithful": 272,
    "galaxies": 82, "lake_huron": 98, "lh": 48, "lynx": 114, "nile": 100, "sunspots_yearly": 289,
    "uscrime": 47,
}  # fmt: skip


def test_every_file_is_listed_with_a_description_and_a_credit():
    listing = bc.datasets.listing()
    shipped = (file.name for file in (files("bayeschoice.data") / "sets").iterdir())
    assert set(listing.index) == {name[:-4] for name in shipped if name.endswith(".csv")}
    assert listing["rows"].to_dict().items() >= PUBLISHED_ROWS.items()
    assert listing.loc["eight_schools", "columns"] == "school, effect, se"
    assert (listing["description"].str.len() > 0).all()
    assert (listing["credit"].str.len() > 0).all()


def test_each_load_is_a_fresh_copy():
    first = bc.datasets.load("lynx")
    first.loc[0, "trappings"] = -1
    assert bc.datasets.load("lynx").loc[0, "trappings"] == 269


def test_an_unknown_name_lists_the_valid_ones():
    with pytest.raises(ValueError, match=r"'faithful'.*Did you mean 'galaxies'"):
        bc.datasets.load("galaxy")


def test_the_eight_schools_are_the_published_ones(reference_data):
    assert bc.datasets.load("eight_schools").equals(reference_data("eight_schools"))


def test_the_m_array_summarises_the_dipper_histories(reference_data):
    expected = np.zeros((7, 7), dtype=int)
    for history in reference_data("dipper").filter(regex=r"y\d").to_numpy():
        seen = np.flatnonzero(history)
        expected[seen, np.append(seen[1:], 7) - 1] += 1
    found = bc.datasets.load("dipper_m_array").set_index("release_year")
    np.testing.assert_array_equal(found, expected[:6])
