import json
import os
from pathlib import Path

for _library in ("OMP", "OPENBLAS", "MKL"):  # the workers already fill the cores
    os.environ.setdefault(f"{_library}_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "agg")

import pandas as pd  # noqa: E402
import pytest  # noqa: E402
from hypothesis.internal.conjecture import providers  # noqa: E402

# Hypothesis also draws on the literals of whichever modules are loaded, so even seeded examples
# would change with the order of the tests.
providers._get_local_constants = lambda: providers._local_constants

# Published answers, and data that may not be redistributed, are kept beside the checkout.
REFERENCE_FOLDER = Path(
    os.environ.get("BAYESCHOICE_REFERENCES", Path(__file__).parents[2] / "shared" / "data")
)


def _existing(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not distributed with the project; set BAYESCHOICE_REFERENCES")
    return path


@pytest.fixture(scope="session")
def references():
    """The reference answers, by key."""
    return json.loads(_existing(REFERENCE_FOLDER / "references.json").read_text())


@pytest.fixture(scope="session")
def reference_data():
    """A function from the name of a data set that cannot be bundled to its DataFrame."""
    return lambda name, **options: pd.read_csv(
        _existing(REFERENCE_FOLDER / "reference-only" / f"{name}.csv"), **options
    )
