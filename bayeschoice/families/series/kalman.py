"""The Kalman filter of an ARIMA series with gaps, at many values of the parameters at once.

It starts from the stationary distribution. Under differencing the level is unknown: the start is
diffuse in those directions, and the values that settle them are given, not scored. The noise has
variance 1, and ``partials`` is shaped (parameter, lane).
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from bayeschoice.blocks import blocks
from bayeschoice.families.series import recursions
from bayeschoice.families.series.process import Orders, Process, divide, multiply, padded
from bayeschoice.families.series.recursions import GAP, GIVEN, SCORED

#: Steps times lanes in one call of a compiled loop, which keeps its arrays in the cache.
_BLOCK = 2**14
_FIRST_BLOCK = 64
_MOST_STORED = 2**22
#: The covariances have settled once a block of steps moves them by less than this share.
_SETTLED = 1e-14
_NEGLIGIBLE = 1e-9


def classify(orders: Orders, observed: np.ndarray) -> np.ndarray:
    """Mark each step as SCORED, a GAP or GIVEN."""
    steps = np.where(observed, SCORED, GAP).astype(np.int8)
    if observed[: orders.given].all() or not orders.stationary:
        steps[np.flatnonzero(observed)[: orders.given]] = GIVEN
    else:
        settling = np.flatnonzero(_diffuse_covariances(orders, observed)[:, 0])
        steps[settling[observed[settling]]] = GIVEN
    return steps


def _diffuse_covariances(orders: Orders, observed: np.ndarray) -> np.ndarray:
    """The part of each step's covariances that grows with the vagueness of the level.

    It depends on the gaps, but not on the parameters, and ends once the level is settled.
    """
    size, degree, polynomial = orders.state_size, orders.differencing_degree, orders.differencing()
    basis, found = divide(np.eye(size, degree), polynomial, start=degree), []
    for seen in observed:
        if not basis.shape[1]:
            break
        lead = basis[0] * (np.abs(basis[0]).max() > _NEGLIGIBLE * np.abs(basis).max())
        found.append(basis @ lead)
        if seen and lead.any():
            basis = basis @ np.linalg.qr(lead[:, None], mode="complete").Q[:, 1:]
        basis = np.vstack([basis[1:], -polynomial[:0:-1, 0] @ basis[-degree:]])
    return np.reshape(found, (-1, size))


def filter_for(orders: Orders, steps: np.ndarray) -> "Filter":
    return _remembered(orders, steps.astype(np.int8, copy=False).tobytes())


@lru_cache(maxsize=32)
def _remembered(orders: Orders, steps: bytes) -> "Filter":
    return Filter(orders, np.frombuffer(steps, np.int8))


class Filter:
    """The filter for one pattern of ``steps``. Its series have a finite value at every step."""

    def __init__(self, orders: Orders, steps: np.ndarray) -> None:
        self.orders, self.steps = orders, steps
        # With no gaps the differences are a stationary series, which has a cheaper filter.
        self._stationary = bool(orders.stationary) and not (steps == GAP).any()
        self._skipped = orders.given if self._stationary else 0
        self._inner = orders._replace(d=0, D=0) if self._stationary else orders
        self._size = self._inner.state_size
        self._diffuse = _diffuse_covariances(self._inner, steps != GAP)
        self._differencing = self._inner.differencing()

    def cost(self, columns: int) -> float:
        """Operations for one lane."""
        covariances = self._size * (2 if self._stationary else self._size)
        return len(self.steps) * (covariances + columns * (self._size + columns)) / 2

    def lanes(self, count: int, stored: int = 0) -> Iterator[slice]:
        """Groups of lanes that fit the cache, and the memory if each holds ``stored`` numbers."""
        width = max(8, min(256, 2048 // self._size))
        return blocks(count, 1, min(width, _MOST_STORED // (stored + 1)))

    def moments(self, partials: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """X' S^-1 X for the ``columns`` X, and log |S|, where S is the series' covariance."""
        width, count = columns.shape[1], partials.shape[1]
        gram = np.zeros((width, width, count), partials.dtype)
        log_determinant = np.zeros(count, partials.dtype)
        series = self._differenced(columns)[..., None]
        for lanes in self.lanes(count):
            for steps, errors, variances in self._errors(partials[:, lanes], series):
                if len(variances) == 1 and not steps.any():
                    gram[..., lanes] += np.einsum("tib,tjb->ijb", errors, errors) / variances[0]
                    log_determinant[lanes] += len(steps) * np.log(variances[0])
                    continue
                if steps.any():
                    errors, variances = errors[steps == SCORED], variances[steps == SCORED]
                gram[..., lanes] += np.einsum("tib,tjb->ijb", errors / variances[:, None], errors)
                log_determinant[lanes] += np.log(variances).sum(axis=0)
        return gram, log_determinant

    def innovations(self, partials: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, ...]:
        """The scored steps' errors over their sds, and the logs of those, shaped (step, lane)."""
        scores, log_sds = [], []
        for steps, errors, variances in self._errors(partials, self._differenced(series)[:, None]):
            if steps.any():
                scored = steps == SCORED
                errors = errors[scored]
                variances = variances[scored] if len(variances) == len(steps) else variances
            sds = np.sqrt(variances)
            scores.append(errors[:, 0] * (1 / sds))
            log_sds.append(np.broadcast_to(np.log(sds), scores[-1].shape))
        return np.concatenate(scores), np.concatenate(log_sds)

    def draw(
        self, partials: np.ndarray, series: np.ndarray, drawn: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the scored steps from the first that is ``drawn`` on, each given those before."""
        first, degree = int(drawn.argmax()), self._skipped
        inputs = self._differenced(series).copy()
        drawn = drawn[degree:]
        inputs[drawn] = rng.standard_normal((drawn.sum(), series.shape[1]))
        parts = self._errors(partials, inputs[:, None], drawn)
        found = np.concatenate([values[:, 0] for _, values, _ in parts])[drawn]
        return self.orders.integrate(series[first - degree : first], found) if degree else found

    def fill(
        self, partials: np.ndarray, series: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the gaps together, given every other step."""
        process = Process.of(self.orders, partials)
        last_row, (matrix, shock) = self._last_row(process), self._start(process)
        roots, axes = np.linalg.eigh(matrix[:-1, :-1].transpose(2, 0, 1))
        scores = np.sqrt(roots.clip(0)) * rng.standard_normal(roots.shape)
        states = np.einsum("bij,bj->bi", axes, scores)
        gains, covariances = self._general(matrix, last_row, shock, 0, len(self.steps))
        values = series.T.copy()
        for lane, state in enumerate(np.ascontiguousarray(states)):
            recursions.smooth(
                state,
                last_row[:, lane].copy(),
                shock[:, lane].copy(),
                rng.standard_normal(len(self.steps)),
                self.steps,
                gains[..., lane].copy(),
                covariances[..., lane].copy(),
                self._diffuse,
                values[lane],
            )
        return values.T[self.steps == GAP]

    def _differenced(self, series: np.ndarray) -> np.ndarray:
        return self.orders.difference(series) if self._skipped else series

    def _errors(
        self, partials: np.ndarray, series: np.ndarray, drawn: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Block by block: the steps, their errors, and their variances (one row, if settled).

        A ``drawn`` step holds a standard score, and gets its value in place of an error.
        """
        process, lanes = Process.of(self.orders, partials), partials.shape[1]
        last_row, steps = self._last_row(process), self.steps[self._skipped :]
        state = np.zeros((series.shape[1], self._size + 1, lanes), partials.dtype)
        length = max(32, _BLOCK // lanes)
        gains_of = self._stationary_gains if self._stationary else self._general_gains
        start = 0
        for stop, gains, variances in gains_of(process, last_row, length):
            values = np.empty((stop - start, series.shape[1], lanes), partials.dtype)
            values[:], kept = series[start:stop], np.ones(stop - start)
            if drawn is not None:
                kept -= drawn[start:stop]
                values *= np.where(drawn[start:stop, None], np.sqrt(variances), 1)[:, None]
            recursions.prediction_errors(state, last_row, gains, kept, values)
            yield steps[start:stop], values, variances
            start = stop

    def _stationary_gains(
        self, process: Process, last_row: np.ndarray, length: int
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each block of steps: its end, its gains and its variances."""
        change = process.autocovariances(self._size + 1)
        column, count, settled = change[:-1].copy(), len(self.steps) - self._skipped, False
        stop = 0
        while (start := stop) < count:
            stop = min(start + length, count)
            if not settled:
                small = np.abs(change[1:]).max(axis=0) < _NEGLIGIBLE * np.abs(column[0])
                change[:, small] = 0  # or it would sink into slow subnormal numbers
                settled = small.all()
                if not settled:  # look again soon: most processes settle early
                    stop = min(stop, 4 * start + _FIRST_BLOCK)
                gains = np.empty((1 if settled else stop - start, *column.shape), column.dtype)
                recursions.stationary_covariances(column, change, last_row, gains)
                variances = gains[:, 0].copy()
                gains /= variances[:, None]
            yield stop, gains, variances

    def _general_gains(
        self, process: Process, last_row: np.ndarray, length: int
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        matrix, shock = self._start(process)
        settled = None
        for start in range(0, len(self.steps), length):
            stop = min(start + length, len(self.steps))
            plain = not self.steps[start:stop].any()
            if settled and plain:
                yield stop, *settled
                continue
            before = matrix.copy()
            gains, covariances = self._general(matrix, last_row, shock, start, stop)
            yield stop, gains, covariances[:, 0]
            moved = np.abs(matrix - before) > _SETTLED * np.abs(matrix).max(axis=(0, 1))
            settled = (gains[-1:], covariances[-1:, 0]) if plain and not moved.any() else None

    def _general(
        self, matrix: np.ndarray, last_row: np.ndarray, shock: np.ndarray, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gains and covariances of some steps, which move ``matrix`` on."""
        steps, diffuse = self.steps[start:stop].copy(), self._diffuse[start:stop]
        gains = np.zeros((len(steps), *last_row.shape), matrix.dtype)
        if self.orders.stationary:
            given = np.flatnonzero(steps == GIVEN)
            gains[given] = (diffuse[given] / diffuse[given, :1])[..., None]
        else:
            steps[steps == GIVEN] = SCORED
        covariances = np.empty_like(gains)
        recursions.general_covariances(matrix, last_row, shock, steps, gains, covariances)
        return gains, covariances

    def _last_row(self, process: Process) -> np.ndarray:
        polynomial = process.ar if self._stationary else multiply(self._differencing, process.ar)
        return -padded(polynomial[1:], self._size)[::-1]

    def _start(self, process: Process) -> tuple[np.ndarray, np.ndarray]:
        """The first state's covariance, less its diffuse part, and the state's share of a shock."""
        size, shock = self._size, process.weights(self._size)
        matrix = np.zeros((size + 1, size + 1, shock.shape[1]), shock.dtype)
        inner = matrix[:-1, :-1]
        if not self.orders.stationary:  # any start will do: p values in a row fix the state
            inner[:] = shock[:, None] * shock
            return matrix, shock
        inner[0] = inner[:, 0] = process.autocovariances(size)
        for i in range(1, size):
            inner[i, 1:] = inner[i - 1, :-1] - shock[i - 1] * shock[:-1]
        summed = divide(inner, self._differencing).swapaxes(0, 1)
        inner[:] = divide(summed, self._differencing)
        return matrix, divide(shock, self._differencing)
