"""Out-of-sample conditional means, by regressions of rising flexibility on the draws."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from math import comb, prod

import numpy as np
from scipy import linalg, sparse

_FOLDS = 10
_MAX_COLUMNS = 1000
#: Multiplications for one basis's cross-products: about a second.
_MAX_WORK = 3e8
_MIN_DRAWS_PER_COLUMN = 10
#: In draws. It pulls a cell that has hardly any towards the linear fit.
_RIDGE = 0.1


def cross_fits(features: np.ndarray, targets: np.ndarray) -> Iterator[np.ndarray]:
    """Predictions of targets (draw, target) from features (draw, feature), one set per model.

    The models are a constant, a linear fit, and that plus linear splines: additive, in pairs or
    in all the features together. A draw is predicted from other stretches of the chains, so
    neither it nor its repeats can flatter the fit.
    """
    size = len(features)
    folds = [slice(a, b) for a, b in pairwise(np.linspace(0, size, _FOLDS + 1).astype(int))]
    features = features[:, np.ptp(features, axis=0) > 0]
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    yield np.broadcast_to(targets.mean(axis=0), targets.shape)

    design = np.column_stack([np.ones(size), features])
    products = [(design[f].T @ design[f], design[f].T @ targets[f]) for f in folds]
    gram, moments = (sum(parts) for parts in zip(*products, strict=True))
    slopes = [np.linalg.lstsq(gram - own, moments - with_it)[0] for own, with_it in products]
    linear = np.vstack([design[fold] @ slope for fold, slope in zip(folds, slopes, strict=True)])
    yield linear

    for basis in _bases(features):
        parts = [basis[fold] for fold in folds]
        grams = [part.T @ part for part in parts]
        total = sum(grams[1:], grams[0]).toarray() + _RIDGE * np.eye(basis.shape[1])
        on_targets, on_design = basis.T @ targets, basis.T @ design
        fitted = linear.copy()
        for fold, part, own, slope in zip(folds, parts, grams, slopes, strict=True):
            left = on_targets - on_design @ slope - part.T @ (targets[fold] - linear[fold])
            fitted[fold] += part @ linalg.cho_solve(linalg.cho_factor(total - own.toarray()), left)
        yield fitted


def _bases(features: np.ndarray) -> Iterator[sparse.csr_array]:
    size, count = features.shape
    most = min(_MAX_COLUMNS, size // _MIN_DRAWS_PER_COLUMN)
    ordered = np.sort(features, axis=0).T
    distinct = [np.unique(column) for column in ordered]
    for order in sorted({1, min(2, count), min(3, count), count} - {0}):
        if count == 0 or size * (comb(count, order) * 2**order) ** 2 > _MAX_WORK:
            continue
        terms, previous = list(combinations(range(count), order)), 0
        for knots in (2, 3, 5, 9, 17, 33, 65, 129):
            places = np.linspace(0, size - 1, knots).astype(int)
            grids = [
                values if len(values) <= knots else np.unique(column[places])
                for values, column in zip(distinct, ordered, strict=True)
            ]
            columns = sum(prod(len(grids[i]) for i in term) for term in terms)
            if columns > most:
                break
            if columns > previous:
                hats = [_hats(x, grid) for x, grid in zip(features.T, grids, strict=True)]
                yield sparse.hstack([_tensor([hats[i] for i in term]) for term in terms], "csr")
            previous = columns


type _Hats = tuple[np.ndarray, np.ndarray, int]


def _hats(x: np.ndarray, grid: np.ndarray) -> _Hats:
    """The two knots around each value, their weights, and the number of knots."""
    position = np.interp(x, grid, np.arange(len(grid)))
    below = np.minimum(position.astype(int), len(grid) - 2)
    share = position - below
    return np.column_stack([below, below + 1]), np.column_stack([1 - share, share]), len(grid)


def _tensor(factors: list[_Hats]) -> sparse.csr_array:
    columns, weights, width = factors[0]
    size = len(columns)
    for more_columns, more_weights, knots in factors[1:]:
        columns = (columns[:, :, None] * knots + more_columns[:, None, :]).reshape(size, -1)
        weights = (weights[:, :, None] * more_weights[:, None, :]).reshape(size, -1)
        width *= knots
    starts = np.arange(size + 1) * columns.shape[1]
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(size, width))
