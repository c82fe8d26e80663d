import numpy as np
import pytest

from bayeschoice.sampling.modes import find_modes


def test_a_low_climb_through_rounding_noise_is_given_up():
    calls = []

    def log_density(points):
        calls.append(1)
        x = points[..., 0]
        # Every step across the low peak loses the same, until the step is tiny and loses nothing.
        return np.where(x < 50, -(x**2) / 2, -1000 - 10 * (np.abs(x - 100) > 1e-3))

    found = find_modes(log_density, np.array([[3.0], [100.0]]))
    assert found[0].point == pytest.approx(0, abs=1e-6)
    assert len(calls) < 50


@pytest.mark.parametrize("unit", [1e-12, 1e15])
def test_a_climb_that_starts_low_still_finds_its_scale(unit):
    def log_density(points):
        x, y = np.moveaxis(points, -1, 0)
        wide = 5 - ((x - 100) ** 2 + (y / unit - 20) ** 2) / 2
        return np.maximum(-(x**2 + y**2) / 2, wide)

    found = find_modes(log_density, np.array([[0.0, 0.0], [100.0, 0.0]]))
    assert sorted(mode.height for mode in found) == pytest.approx([0, 5], abs=0.02)
