"""The compiled loops of the Kalman filter.

The state at time t holds the series and its forecasts for t + 1 to t + r - 1. One step shifts it,
and fills the last place with ``last_row`` times the state. State arrays have one spare row for
that. The innermost loops run along the lanes, so that the processor takes several at a time.
"""

import numpy as np

from bayeschoice.graphs.ops import compiled

SCORED, GAP, GIVEN = 0, 1, 2


@compiled
def stationary_covariances(
    column: np.ndarray, change: np.ndarray, last_row: np.ndarray, out: np.ndarray
) -> None:
    """Each step's covariance of the state with the next value, in O(r), if none is missing.

    From the stationary start the state's covariance falls by a matrix of rank one a step, which
    ``change[1:]`` holds (the Chandrasekhar recursion). ``change[0]`` is scratch space.
    """
    size, lanes = column.shape
    for t in range(out.shape[0]):
        for i in range(size):
            for b in range(lanes):
                out[t, i, b] = column[i, b]
        for b in range(lanes):
            change[0, b] = change[1, b] / column[0, b]
            column[0, b] -= change[0, b] * change[1, b]
        for i in range(1, size):
            for b in range(lanes):
                change[i, b] = change[i + 1, b] - change[0, b] * column[i, b]
                column[i, b] -= change[0, b] * change[i + 1, b]
        for b in range(lanes):
            change[size, b] = 0
        for i in range(1, size):
            for b in range(lanes):
                change[size, b] += last_row[i, b] * change[i, b]


@compiled
def general_covariances(
    matrix: np.ndarray,
    last_row: np.ndarray,
    shock: np.ndarray,
    steps: np.ndarray,
    gains: np.ndarray,
    out: np.ndarray,
) -> None:
    """The same in O(r^2), from the lower triangle of any covariance ``matrix``.

    It fills in the ``gains`` of scored steps, and uses those that it finds at the others.
    """
    size, lanes = last_row.shape
    for t in range(out.shape[0]):
        for i in range(size):
            for b in range(lanes):
                out[t, i, b] = matrix[i, 0, b]
            if steps[t] == SCORED:
                for b in range(lanes):
                    gains[t, i, b] = matrix[i, 0, b] / matrix[0, 0, b]
        for j in range(size + 1):
            for b in range(lanes):
                matrix[size, j, b] = 0
        for i in range(size):
            for j in range(i + 1):
                for b in range(lanes):
                    rest = out[t, i, b] - gains[t, i, b] * out[t, 0, b]
                    matrix[i, j, b] -= gains[t, i, b] * out[t, j, b] + rest * gains[t, j, b]
        for j in range(size + 1):
            for i in range(size):
                high, low = (i, j) if i > j else (j, i)
                for b in range(lanes):
                    matrix[size, j, b] += last_row[i, b] * matrix[high, low, b]
        for i in range(size):
            for j in range(i + 1):
                for b in range(lanes):
                    matrix[i, j, b] = matrix[i + 1, j + 1, b] + shock[i, b] * shock[j, b]


@compiled
def prediction_errors(
    state: np.ndarray, last_row: np.ndarray, gains: np.ndarray, kept: np.ndarray, values: np.ndarray
) -> None:
    """Overwrite ``values``, shaped (step, column, lane), with their one-step errors.

    Where ``kept`` is 0 it is the other way round: the value holds an error, and becomes the
    prediction plus that error. The last of the ``gains`` serves for any further steps.
    """
    size, lanes = last_row.shape
    for t in range(values.shape[0]):
        row = t if t < gains.shape[0] else gains.shape[0] - 1
        for c in range(values.shape[1]):
            for b in range(lanes):
                values[t, c, b] -= kept[t] * state[c, 1, b]
                state[c, 0, b] = 0
            for i in range(size):
                for b in range(lanes):
                    state[c, i + 1, b] += gains[row, i, b] * values[t, c, b]
                    state[c, 0, b] += last_row[i, b] * state[c, i + 1, b]
            if kept[t] == 0:
                for b in range(lanes):
                    values[t, c, b] = state[c, 1, b]
            for i in range(1, size + 1):
                source = i + 1 if i < size else 0
                for b in range(lanes):
                    state[c, i, b] = state[c, source, b]


@compiled
def smooth(
    state: np.ndarray,
    last_row: np.ndarray,
    shock: np.ndarray,
    noise: np.ndarray,
    steps: np.ndarray,
    gains: np.ndarray,
    covariances: np.ndarray,
    diffuse: np.ndarray,
    values: np.ndarray,
) -> None:
    """In one lane, put in each gap of ``values`` its mean given all the other steps.

    The first ``state`` and the ``noise`` are taken as the prior means of the state and the shocks.
    If they are draws from that prior, the result is a draw from the posterior.
    """
    size, count = len(last_row), len(values)
    for t in range(count):
        values[t] = state[0] if steps[t] == GAP else values[t] - state[0]
        last = 0.0
        for i in range(size):
            state[i] += gains[t, i] * values[t]
            last += last_row[i] * state[i]
        for i in range(size):
            state[i] = (state[i + 1] if i + 1 < size else last) + shock[i] * noise[t]
    pull, diffuse_pull = np.zeros(size), np.zeros(size)
    for t in range(count - 1, -1, -1):
        for vector in (pull, diffuse_pull):
            last = vector[size - 1]
            for i in range(size - 1, -1, -1):
                vector[i] = (vector[i - 1] if i else 0.0) + last_row[i] * last
        gained = shifted = diffuse_shifted = 0.0
        for i in range(size):
            gained += gains[t, i] * pull[i]
            shifted += covariances[t, i] * pull[i]
            if t < len(diffuse):
                diffuse_shifted += diffuse[t, i] * diffuse_pull[i]
        if steps[t] == GAP:
            values[t] += shifted + diffuse_shifted
            continue
        pull[0] -= gained
        if steps[t] == GIVEN and t < len(diffuse):
            unexplained = values[t] - diffuse_shifted - shifted + gained * covariances[t, 0]
            diffuse_pull[0] += unexplained / diffuse[t, 0]
        else:
            pull[0] += values[t] / covariances[t, 0]
