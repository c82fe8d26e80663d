"""The designs of each family. Their simulators and likelihoods use NumPy and SciPy alone."""

from calibration.families import capture, exact, hierarchies, mixtures, regression, series

FAMILIES = {
    "exact": exact.DESIGNS,
    "hierarchies": hierarchies.DESIGNS,
    "series": series.DESIGNS,
    "regression": regression.DESIGNS,
    "capture": capture.DESIGNS,
    "mixtures": mixtures.DESIGNS,
}


def by_factory(designs):
    groups = {}
    for design in designs:
        groups.setdefault(design.factory, []).append(design)
    return groups
