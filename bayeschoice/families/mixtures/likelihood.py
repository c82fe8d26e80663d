"""The log likelihood, at a cost that hardly grows with the number of rows.

The data are cut into panels of equal width. On a narrow panel the mixture's log density is a
polynomial to within rounding, so its sum over the panel's rows is a weighted sum over a few
Chebyshev nodes. Every evaluation measures the error by the highest Chebyshev coefficients, and
moves to narrower panels, and at last to the rows themselves, until it is under ``TOLERANCE``.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.polynomial import chebyshev
from pytensor.graph import Apply, Op

from bayeschoice.blocks import blocks
from bayeschoice.families.mixtures.components import Components, Observations

#: The error allowed in a whole log likelihood, beyond the rounding of its sum.
TOLERANCE, _ROUNDING = 1e-6, 1e-13
_NODES = 12
_ABSCISSAE = chebyshev.chebpts1(_NODES)
#: From values at the nodes to Chebyshev coefficients.
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_ABSCISSAE, _NODES - 1))
_LEAST_PANELS, _MOST_HALVINGS = 24, 40
#: A component's sd must span this many panels, so that it cannot hide between the nodes.
_PANELS_PER_SD = 2
_OPERATIONS_PER_TERM = 10


def summarise(data: Observations) -> dict[str, Any]:
    """The reduction's data: the panels of every width in turn, the last being the rows.

    ``nodes`` and ``masses`` have a line for each panel. ``loads`` counts the rows that a line
    interpolates, and is 0 where it simply lists rows.
    """
    levels, widths = [], []
    for width in 0.5 ** np.arange(_MOST_HALVINGS):
        cells = np.floor(data.values / width)
        sizes = np.diff(np.flatnonzero(np.diff(cells, prepend=-np.inf, append=np.inf)))
        if np.minimum(sizes, _NODES).sum() > len(cells) / 2:
            break
        if len(sizes) >= _LEAST_PANELS:
            levels.append(_panels(data, cells, sizes, width))
            widths.append(width)
    levels.append(_listed(data.values, data.counts))
    nodes, masses, loads = map(np.concatenate, zip(*levels, strict=True))
    return {
        "centre": data.centre,
        "spread": data.spread,
        "size": float(data.size),
        "nodes": nodes,
        "masses": masses,
        "loads": loads,
        "widths": np.array([*widths, 0.0]),
        "edges": np.cumsum([0, *(len(level[0]) for level in levels)]),
    }


def _listed(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    lines = -(-len(values) // _NODES)
    masses = np.append(counts, np.zeros(lines * _NODES - len(values))).reshape(lines, _NODES)
    return np.resize(values, (lines, _NODES)), masses, np.zeros(lines)


def _panels(
    data: Observations, cells: np.ndarray, sizes: np.ndarray, width: float
) -> tuple[np.ndarray, ...]:
    crowded = sizes > _NODES
    starts = np.cumsum(sizes) - sizes
    within = 2 * (data.values / width - cells) - 1
    moments = np.empty((crowded.sum(), _NODES))
    previous, current = data.counts * within, data.counts.astype(float)
    for degree in range(_NODES):
        moments[:, degree] = np.add.reduceat(current, starts)[crowded]
        previous, current = current, 2 * within * current - previous
    nodes = width * (cells[starts[crowded], None] + (_ABSCISSAE + 1) / 2)
    loose = ~np.repeat(crowded, sizes)
    listed = _listed(data.values[loose], data.counts[loose])
    interpolated = nodes, moments @ _TO_COEFFICIENTS, moments[:, 0]
    return tuple(map(np.concatenate, zip(interpolated, listed, strict=True)))


class PanelSum(Op):
    """The sum over the data of the log density, in standard units."""

    __props__ = ()
    gufunc_signature = "(k),(k),(s),(p,m),(p,m),(p),(l),(e)->()"

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(x) for x in inputs], [pt.dscalar()])

    def perform(self, node: Apply, inputs: Sequence[np.ndarray], outputs: Any) -> None:
        outputs[0][0] = self.batched(*inputs)

    def batched(self, *arrays: np.ndarray) -> np.ndarray:
        parameters = np.broadcast_arrays(*arrays[:3])
        components = Components(*(x.reshape(-1, x.shape[-1]) for x in parameters))
        nodes, masses = (x.reshape(-1, _NODES) for x in arrays[3:5])
        loads, widths, edges = (x.ravel() for x in arrays[5:])
        levels = _first_levels(components.sigma, widths)
        totals = np.empty(components.draws)
        for level in range(len(widths)):
            lines = slice(edges[level], edges[level + 1])
            waiting = np.flatnonzero(levels == level)
            for block in blocks(len(waiting), nodes[lines].size):
                rows = waiting[block]
                terms = components.take(rows).log_density(nodes[lines].ravel())
                totals[rows] = terms @ masses[lines].ravel()
                if widths[level]:
                    highest = terms.reshape(-1, _NODES) @ _TO_COEFFICIENTS[-2:].T
                    error = np.abs(highest).reshape(len(rows), -1) @ np.repeat(loads[lines], 2)
                    levels[rows] += error > TOLERANCE + _ROUNDING * np.abs(totals[rows])
        return totals.reshape(parameters[0].shape[:-1])

    def cost(self, weights: np.ndarray, mu: np.ndarray, sigma: np.ndarray, *table: Any) -> float:
        lines = np.diff(table[-1].ravel())[_first_levels(sigma.ravel(), table[-2].ravel())]
        return float(lines * _NODES * mu.shape[-1] * _OPERATIONS_PER_TERM)


def _first_levels(sigma: np.ndarray, widths: np.ndarray) -> np.ndarray:
    return (widths[:-1] * _PANELS_PER_SD > sigma.min(axis=-1, keepdims=True)).sum(axis=-1)


def log_likelihood(
    weights: Any, mu: Any, sigma: Any, centre: Any, spread: Any, size: Any,
    nodes: Any, masses: Any, loads: Any, widths: Any, edges: Any,
) -> Any:  # fmt: skip
    standard = weights, (mu - centre) / spread, pt.atleast_1d(sigma) / spread
    return PanelSum()(*standard, nodes, masses, loads, widths, edges) - size * pt.log(spread)
