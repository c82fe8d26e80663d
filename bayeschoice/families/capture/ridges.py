"""Where the last survival and capture are known only as a product, and coordinates that suit it.

Along such a ridge the posterior is the prior; across it, it is as narrow as the data make it. With
the products as coordinates, and one more for each split of them, it is close to normal again.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bayeschoice.family import Values
from bayeschoice.sampling.target import Target

from .climb import Gradient
from .study import Study

#: z sqrt(1 + _BEND z^2) is close to the logit of a normal's cumulative probability at z / 1.6.
_BEND = 0.04
_NUDGE = 1e-7


@dataclass(frozen=True, eq=False)
class Ridge:
    """Cells of ``phi`` that can be scaled up, and cells of ``p`` down, with no change in the fit.

    With ``psi``, the row of movement that goes with each cell of ``phi``, and ``p`` in the order of
    the sites, each site's capture can be traded against survival and movement by itself.
    """

    phi: np.ndarray
    p: np.ndarray
    length: float
    psi: np.ndarray | None = None

    def parts(self, coordinates: np.ndarray) -> tuple[np.ndarray, ...]:
        """Its coordinates, cut into those of ``phi``, ``p`` and ``psi``."""
        first, second = len(self.phi), len(self.phi) + len(self.p)
        return coordinates[..., :first], coordinates[..., first:second], coordinates[..., second:]

    def split(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From products and places along the ridge to the model's coordinates; the log Jacobian."""
        product, place, moves = self.parts(coordinates)
        log_product = _log_sigmoid(product)
        if self.psi is None:
            log_f, log_p, total = _split_scale(log_product, place)
        else:
            rows = moves.reshape(*product.shape, -1)
            log_f, log_p, rows, total = _split_sites(log_product, place, rows)
            moves = rows.reshape(moves.shape)
        logs = np.concatenate([log_f / self.length, log_p], axis=-1)
        complements = np.log(-np.expm1(logs))
        total += (log_product - product - np.log(self.length)).sum(axis=-1)
        total -= complements.sum(axis=-1)
        return np.concatenate([logs - complements, moves], axis=-1), total


def find_ridges(study: Study, used: np.ndarray, free: Mapping[str, np.ndarray]) -> list[Ridge]:
    """``used`` marks the steps that records take, and ``free`` the cells that are parameters."""
    design = study.design
    last = np.unique(study.steps[:, -1][used[:, -1]])
    last = last[design["sampled"][last] > 0]
    if not {"phi", "p"} <= set(free) or not last.size:
        return []
    earlier = study.steps[:, :-1][used[:, :-1]]
    open_cells = {name: cells.copy() for name, cells in free.items()}
    for name, cells in open_cells.items():
        counted = earlier[design["sampled"][earlier] > 0] if name == "p" else earlier
        cells[design[f"{name}_index"][counted]] = False
    phi, p = design["phi_index"][last], design["p_index"][last]
    if not (open_cells["phi"][phi].any() and open_cells["p"][p].any()):
        return []
    nodes = np.column_stack([phi, len(free["phi"]) + p])
    links = np.repeat(nodes[:, 0], nodes.shape[1]), nodes.ravel()
    graph = coo_array((np.ones(nodes.size), links), shape=(nodes.max() + 1,) * 2)
    component = connected_components(graph, directed=False)[1][nodes[:, 0]]
    ridges = []
    for own in component == np.unique(component)[:, None]:
        if not (open_cells["phi"][phi[own]].all() and open_cells["p"][p[own]].all()):
            continue
        length, cells = float(design["length"][last[0]]), np.unique(p[own])
        ridge = Ridge(np.unique(phi[own]), cells, length)
        if "psi" in free and len(cells) == study.sites > 1 and (p[own] == cells).all():
            psi = design["psi_index"][last[own]]
            pairs = np.unique(np.column_stack([phi[own].ravel(), psi.ravel()]), axis=0)
            if len(pairs) == len(ridge.phi) == len(np.unique(psi)) and open_cells["psi"][psi].all():
                ridge = Ridge(pairs[:, 0], cells, length, pairs[:, 1])
        ridges.append(ridge)
    return ridges


class Straightened:
    """A target in coordinates that follow its ridges. Any prior is still sampled exactly.

    Logits are also drawn in, much as probits: near 0 or 1 their tails are exponential.
    """

    def __init__(self, target: Target, ridges: Sequence[Ridge], sites: int) -> None:
        self._target, self.size = target, target.size
        self._logits = np.zeros(target.size)
        for variable in target.variables:
            if re.fullmatch(r"(phi|p)(_\d+)?", variable.name):
                self._logits[target.block(variable.name)] = 1
        self._places = []
        for ridge in ridges:
            parts = [self._positions("phi", ridge.phi), self._positions("p", ridge.p)]
            if ridge.psi is not None:
                first = target.block("psi").start + ridge.psi[:, None] * (sites - 1)
                parts.append((first + np.arange(sites - 1)).ravel())
            self._places.append((ridge, np.concatenate(parts)))

    def _positions(self, name: str, cells: np.ndarray) -> np.ndarray:
        if name in [variable.name for variable in self._target.variables]:
            return self._target.block(name).start + cells
        return np.array([self._target.block(f"{name}_{cell}").start for cell in cells])

    @property
    def cost(self) -> float:
        return self._target.cost

    def start(self, point: np.ndarray) -> np.ndarray:
        """The point with each ridge at a place that is always possible."""
        point = point * np.sqrt(2 / (1 + np.sqrt(1 + 4 * _BEND * self._logits * point**2)))
        for ridge, where in self._places:
            phi, p, _ = ridge.parts(where)
            point[phi], point[p] = -1, 0
        return point

    def log_density(self, points: np.ndarray) -> np.ndarray:
        original, log_jacobian = self._original(points)
        density = self._target.log_density(original)
        density += np.where(np.isfinite(log_jacobian), log_jacobian, -np.inf)
        return density

    def constrain(self, points: np.ndarray) -> Values:
        return self._target.constrain(self._original(points)[0])

    @np.errstate(all="ignore")
    def gradient(self, points: np.ndarray, of_target: Gradient) -> np.ndarray:
        """That of `log_density` at points shaped (count, size), given the target's."""
        original, slopes = self._stretched(points)
        # Few coordinates lie on a ridge, so its map is differentiated by differences.
        nudged = []
        for ridge, where in self._places:
            nudges = _NUDGE * np.eye(len(where) + 1, len(where), -1)
            nudged.append(ridge.split(original[:, where] + nudges[:, None]))
            original[:, where] = nudged[-1][0][0]
        gradient = of_target(original)
        for (_, where), (moved, log_jacobian) in zip(self._places, nudged, strict=True):
            rise = ((moved[1:] - moved[0]) * gradient[:, where]).sum(axis=-1)
            gradient[:, where] = (rise + log_jacobian[1:] - log_jacobian[0]).T / _NUDGE
        bent = _BEND * self._logits * points
        return gradient * slopes + bent * (4 / (1 + 2 * bent * points) - 1 / (1 + bent * points))

    @np.errstate(all="ignore")
    def _original(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        original, slopes = self._stretched(points)
        total = np.log(slopes).sum(axis=-1)
        for ridge, where in self._places:
            original[..., where], log_jacobian = ridge.split(original[..., where])
            total += log_jacobian
        return original, total

    def _stretched(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits, and their derivatives."""
        squares = _BEND * self._logits * points**2
        stretch = np.sqrt(1 + squares)
        return points * stretch, stretch + squares / stretch


def _log_sigmoid(x: np.ndarray) -> np.ndarray:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def _between(lower: np.ndarray, upper: np.ndarray | float, x: np.ndarray) -> list[np.ndarray]:
    """A point of the interval, and the log of its derivative in x."""
    log_share = _log_sigmoid(x)
    return [lower + (upper - lower) * np.exp(log_share), np.log(upper - lower) + 2 * log_share - x]


def _split_scale(log_product: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, ...]:
    """``x`` places the first capture in its range, and gives the log ratios of the others to it."""
    ratios = x * (np.arange(x.shape[-1]) > 0)
    first, log_jacobian = _between(log_product.max(axis=-1), -ratios.max(axis=-1), x[..., 0])
    return log_product - first[..., None], first[..., None] + ratios, log_jacobian


def _split_sites(
    log_product: np.ndarray, x: np.ndarray, where: np.ndarray
) -> tuple[np.ndarray, ...]:
    """From each origin's chance of being seen, and centred logs of where, to f, p and psi.

    Each site's capture in turn takes a place in the range that keeps every survival below 1.
    """
    logs = np.concatenate([where, -where.sum(axis=-1, keepdims=True)], axis=-1)
    shares = np.exp(logs)
    seen = shares * (np.exp(log_product) / shares.sum(axis=-1))[..., None]
    survival, log_p, total = np.exp(log_product), np.empty_like(x), np.zeros(x.shape[:-1])
    for site in range(x.shape[-1]):
        own = seen[..., site]
        least = np.log((own / (1 - survival + own)).max(axis=-1))
        log_p[..., site], log_jacobian = _between(least, 0.0, x[..., site])
        survival = survival + own * np.expm1(-log_p[..., [site]])
        total += log_jacobian
    logs = logs - log_p[..., None, :]
    return np.log(survival), log_p, (logs - logs.mean(axis=-1, keepdims=True))[..., :-1], total
