"""The derivatives of the m-array's log likelihood in survival, capture and movement."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from bayeschoice.data.histories import distinct_rows
from bayeschoice.family import Values
from bayeschoice.graphs.ops import compiled

from .study import Releases, Study

_OPERATIONS_AT_ONCE = 2**21


class Score:
    """A tree of stretches, each running from some step to a next capture or to the study's end.

    A stretch is one step in front of a shorter one, its parent, so its chance from each site takes
    one product. The roots are being at each site and, last, the end of the study.
    """

    def __init__(self, study: Study, releases: Releases) -> None:
        sites, steps = study.sites, study.steps.shape[1]
        never, stop = releases.end > steps, np.minimum(releases.end, steps)
        stretch, nodes = np.where(never, sites, releases.destination), sites + 1
        levels = [np.zeros((nodes, 3), np.intp)]
        for back in range(1, (stop - releases.start).max() + 1):
            own = np.flatnonzero(stop - back >= releases.start)
            kinds = study.steps[releases.record[own], stop[own] - back]
            links = np.column_stack([stretch[own], kinds, never[own]])
            examples, found = distinct_rows(links)
            levels.append(links[examples])
            stretch[own], nodes = nodes + found, nodes + len(examples)
        self._links = np.ascontiguousarray(np.concatenate(levels), np.intp)
        kinds, self._links[:, 1] = np.unique(self._links[:, 1], return_inverse=True)
        self._design = _of_kinds(study.design, kinds)
        self._counts = np.zeros((nodes, sites))
        np.add.at(self._counts, (stretch, releases.origin), releases.animals)
        self._sums: dict[str, csr_array] = {}
        #: Operations for one point.
        self.cost = float((nodes + 10 * len(kinds)) * sites**2)

    def __call__(self, parameters: Values) -> dict[str, np.ndarray]:
        """From flat parameters shaped (element, count), the derivative in each."""
        count = next(iter(parameters.values())).shape[1]
        step = max(1, int(_OPERATIONS_AT_ONCE / self.cost))
        parts = [
            self._by_parameter({name: x[:, i : i + step] for name, x in parameters.items()})
            for i in range(0, count, step)
        ]
        return {name: np.hstack([part[name] for part in parts]) for name in parameters}

    def _by_parameter(self, values: Values) -> dict[str, np.ndarray]:
        matrices = {x: self._design[f"{x}_matrix"] for x in ("phi", "p") if x not in values}
        cells = dict(values)
        for name, matrix in matrices.items():
            cells[name] = expit(values[f"{name}_intercept"] + matrix @ values[f"{name}_beta"])
        slopes = self._by_cell(cells)
        for name, matrix in matrices.items():
            by_logit = slopes[name] * cells[name] * (1 - cells[name])
            slopes[f"{name}_intercept"] = by_logit.sum(axis=0, keepdims=True)
            slopes[f"{name}_beta"] = matrix.T @ by_logit
        return slopes

    def _by_cell(self, cells: Values) -> dict[str, np.ndarray]:
        design, sites, count = self._design, self._counts.shape[1], cells["p"].shape[1]
        length, sampled = design["length"][:, None, None], design["sampled"][:, None, None]
        phi = cells["phi"][design["phi_index"]]
        survival = phi**length if (length != 1).any() else phi
        capture = cells["p"][design["p_index"]] * sampled
        movement = np.ones((len(phi), 1, 1, count))
        if "psi" in cells:
            movement = cells["psi"].reshape(-1, sites, count)[design["psi_index"]]
        rates = [np.ascontiguousarray(x) for x in (survival, capture, movement)]
        slopes = [np.zeros(x.shape) for x in rates]
        chances, pulls = np.zeros((2, len(self._links), sites, count))
        chances[:sites], chances[sites] = np.eye(sites)[..., None], 1
        compiled(_sweep)(self._links, self._counts, *rates, *slopes, chances, pulls)
        if survival is not phi:
            slopes[0] *= length * phi ** (length - 1)
        slopes[1] *= sampled
        return {
            name: self._summed(name, slope, cells[name])
            for name, slope in zip(("phi", "p", "psi"), slopes, strict=True)
            if name in cells
        }

    def _summed(self, name: str, slopes: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Over the steps and sites that share a cell."""
        index = self._design[f"{name}_index"].ravel()
        slopes = slopes.reshape(len(index), -1)
        if name not in self._sums:
            shape = cells.size // slopes.shape[1], len(index)
            self._sums[name] = csr_array((np.ones(len(index)), (index, range(len(index)))), shape)
        return (self._sums[name] @ slopes).reshape(cells.shape)


def _of_kinds(design: Values, kinds: np.ndarray) -> Values:
    """The design without the steps that no animal takes, such as those before its marking."""
    kept = {name: x[kinds] for name, x in design.items() if not name.endswith("_matrix")}
    for name in ("phi", "p"):
        if (matrix := design.get(f"{name}_matrix")) is not None:
            rows, kept[f"{name}_index"] = np.unique(kept[f"{name}_index"], return_inverse=True)
            kept[f"{name}_matrix"] = matrix[rows]
    return kept


def _sweep(
    links: np.ndarray, counts: np.ndarray, f: np.ndarray, p: np.ndarray, psi: np.ndarray,
    by_f: np.ndarray, by_p: np.ndarray, by_psi: np.ndarray, chances: np.ndarray, pulls: np.ndarray,
) -> None:  # fmt: skip
    """Each stretch's chance from the roots out, and then the derivatives from the leaves in."""
    nodes, sites, count = chances.shape
    for n in range(sites + 1, nodes):
        parent, k, never = links[n, 0], links[n, 1], links[n, 2]
        base, sign = (0.0, 1.0) if parent < sites else (1.0, -1.0)  # caught, or missed
        for r in range(sites):
            for s in range(sites):
                for i in range(count):
                    onward = (base + sign * p[k, s, i]) * chances[parent, s, i]
                    chances[n, r, i] += psi[k, r, s, i] * onward
            for i in range(count):
                chances[n, r, i] = f[k, r, i] * chances[n, r, i] + never * (1 - f[k, r, i])
    for n in range(nodes - 1, sites, -1):
        parent, k, never = links[n, 0], links[n, 1], links[n, 2]
        base, sign = (0.0, 1.0) if parent < sites else (1.0, -1.0)
        for r in range(sites):
            animals = counts[n, r]
            if animals:
                for i in range(count):
                    pulls[n, r, i] += animals / chances[n, r, i]
            for i in range(count):
                by_f[k, r, i] -= never * pulls[n, r, i]
            for s in range(sites):
                for i in range(count):
                    fate, pull = base + sign * p[k, s, i], pulls[n, r, i]
                    onward, arrival = chances[parent, s, i], f[k, r, i] * psi[k, r, s, i]
                    by_f[k, r, i] += pull * psi[k, r, s, i] * fate * onward
                    by_psi[k, r, s, i] += pull * f[k, r, i] * fate * onward
                    by_p[k, s, i] += pull * arrival * sign * onward
                    pulls[parent, s, i] += pull * arrival * fate
