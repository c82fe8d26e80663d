"""A series read from a DataFrame: on its grid of times, with its gaps and its covariates."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from bayeschoice.data import columns, formulas
from bayeschoice.data.collinearity import refuse_collinear
from bayeschoice.data.time_axis import Frequency, time_axis
from bayeschoice.families.series.kalman import classify, filter_for
from bayeschoice.families.series.process import Orders
from bayeschoice.families.series.recursions import GAP, GIVEN, SCORED

MOST_COVARIATES = 60
#: Arithmetic for one evaluation of a filtered likelihood. A fit takes about 15,000 of them.
MOST_OPERATIONS = 2e8


class Observations:
    """Arrays with a row for each step of the time ``axis``.

    Attributes
    ----------
    values
        The series, with 0 in its gaps.
    covariates
        Less their means or reference levels. NaN in a gap for which the data have none.
    means, spreads
        Of the series and then of each covariate, after any differencing.
    centre, residuals
        The least-squares estimates of (mu, beta), and what they leave of the series' changes.
    """

    def __init__(
        self,
        data: pd.DataFrame,
        y: Hashable,
        orders: Orders,
        time: Hashable | None,
        freq: Frequency,
        covariates: str | Sequence[str] | None,
    ) -> None:
        frame = columns.as_frame(data)
        values = columns.numbers(frame, y, missing=True)
        self.axis, positions = time_axis(frame, time, freq)
        self.orders, self._y = orders, y
        on_grid = np.full(self.axis.length, np.nan)
        on_grid[positions] = values
        observed = ~np.isnan(on_grid)
        self._refuse_short(int(observed.sum()), 0)
        self.values, self.steps = np.where(observed, on_grid, 0), classify(orders, observed)
        self.scored = self.steps == SCORED
        self._refuse_bad_start()

        self.formula: formulas.Design | None = None
        self.covariates = np.empty((len(on_grid), 0))
        if covariates is not None:
            self._read_covariates(frame, covariates, positions, ~np.isnan(values))
        self._refuse_short(int(observed.sum()), len(self.terms))
        self._refuse_large()
        changes, trend = self._changes()
        self._refuse_degenerate(changes, trend)
        self.means = trend @ changes / (trend @ trend)
        centred = changes - trend[:, None] * self.means
        self.spreads = np.sqrt(np.mean(centred**2, axis=0))
        unit = centred[:, 1:] / self.spreads[1:]
        slopes = np.linalg.lstsq(unit, centred[:, 0])[0] if self.terms else np.empty(0)
        self.residuals = centred[:, 0] - unit @ slopes
        beta = slopes / self.spreads[1:]
        self.centre = np.append(self.means[0] - self.means[1:] @ beta, beta)
        if self.residuals.std() < 1e-13 * self.spreads[0]:
            raise ValueError(
                f"The covariates give column {y!r} exactly, which leaves no noise to model: "
                "remove the one that repeats it."
            )

    @property
    def terms(self) -> tuple[str, ...]:
        return self.formula.names if self.formula else ()

    def design(self) -> np.ndarray:
        return self.orders.design(np.arange(len(self.steps)), np.nan_to_num(self.covariates))

    def columns(self) -> np.ndarray:
        """The series, then the design, both 0 in the gaps."""
        return np.column_stack([self.values, self.design()]) * (self.steps != GAP)[:, None]

    def centred_columns(self) -> np.ndarray:
        """The series less its least-squares fit, then the design."""
        design = self.design()
        rest = self.values - design @ self.centre
        if self.orders.differencing_degree:  # the level is then immaterial
            rest -= rest[(self.steps == GIVEN).argmax()]
        return np.column_stack([np.where(self.steps == GAP, 0, rest), design])

    def covariates_of(self, frame: pd.DataFrame) -> np.ndarray:
        assert self.formula
        return self.formula.for_rows(frame) - self.formula.centres

    def _read_covariates(
        self,
        frame: pd.DataFrame,
        covariates: str | Sequence[str],
        positions: np.ndarray,
        observed: np.ndarray,
    ) -> None:
        formula = formulas.design(frame[observed], covariates)
        if self._y in formula.variables:
            raise ValueError(f"{self._y!r} is the series itself: remove it from the covariates.")
        if not formula.has_intercept:
            raise ValueError(
                "The covariates cannot remove the intercept, which is mu: drop the '- 1' or '0 +', "
                "and fix mu with priors={'mu': 0} if you want none."
            )
        if len(formula.names) > MOST_COVARIATES:
            raise ValueError(
                f"The covariates give {len(formula.names):,} columns, over the limit of "
                f"{MOST_COVARIATES}: use fewer terms, or sines and cosines for a long season."
            )
        if not formula.names:
            return
        self.formula = formula
        self.covariates = np.full((self.axis.length, len(formula.names)), np.nan)
        self.covariates[positions[observed]] = formula.matrix - formula.centres
        known = ~observed
        for name in formula.variables:
            known &= columns.column(frame, name).notna().to_numpy()
        if known.any():
            self.covariates[positions[known]] = self.covariates_of(frame[known])

    def _changes(self) -> tuple[np.ndarray, np.ndarray]:
        """The differences of the series and covariates, and those of the trend."""
        orders, both = self.orders, np.column_stack([self.values, self.covariates])
        if not orders.differencing_degree:
            both = both[self.steps != GAP]
        elif not (self.steps == GAP).any():
            both = orders.difference(both)
        else:  # across a gap, a difference is an error of the filter with no ARMA terms
            kalman = filter_for(orders._replace(p=0, q=0, P=0, Q=0), self.steps)
            both = np.column_stack([self.values, self.design()])
            errors, _ = kalman.innovations(np.empty((0, both.shape[1])), both)
            return np.delete(errors, 1, axis=1), errors[:, 1]
        return both, np.ones(len(both))

    def _refuse_short(self, count: int, terms: int) -> None:
        orders = self.orders
        least = orders.given + sum(orders.blocks.values()) + terms + 2
        if count < least:
            named = [f"{k}={v}" for k, v in zip(orders._fields[:6], orders, strict=False) if v]
            named += [f"{terms} covariates"] * bool(terms)
            raise ValueError(
                f"Column {self._y!r} has {count} rows with a value, and a model with "
                f"{', '.join(named) or 'a mean and a scale'} needs at least {least}: lower the "
                "orders, or give a longer series."
            )

    def _refuse_bad_start(self) -> None:
        orders, gaps = self.orders, np.flatnonzero(self.steps == GAP)
        if not orders.stationary:
            given = np.flatnonzero(self.steps == GIVEN)
            if len(gaps) and (early := gaps[gaps < given.max(initial=-1)]).size:
                raise ValueError(
                    f"Column {self._y!r} has no value at time {self.axis.labels(early[-1:])[0]}, "
                    f"and stationary=False conditions on the first {orders.p} values. Start the "
                    "series after that gap, or use stationary=True."
                )
        elif np.count_nonzero(self.steps == GIVEN) < orders.given:
            raise ValueError(
                f"Column {self._y!r} has no value at all in some of the {orders.s} seasons, so "
                "seasonal differencing cannot find their level. Set D=0, or check s and freq."
            )

    def _refuse_large(self) -> None:
        gaps = (self.steps == GAP).any()
        if not (gaps or self.orders.ma_degree or self.orders.P or self.terms):
            return
        operations = filter_for(self.orders, self.steps).cost(2 + len(self.terms))
        if operations > MOST_OPERATIONS:
            raise ValueError(
                f"{len(self.steps):,} steps with lags up to {self.orders.state_size} take "
                f"{operations:.1e} operations for each likelihood, over the limit of "
                f"{MOST_OPERATIONS:.0e}. Use a shorter or coarser series, or lower orders; a long "
                "season is cheaper as sines and cosines among the covariates."
            )

    def _refuse_degenerate(self, changes: np.ndarray, trend: np.ndarray) -> None:
        own = changes[:, 0]
        rest = own - trend * (trend @ own / (trend @ trend))
        rounding = 8 * np.finfo(float).eps * np.abs(self.values).max()
        differenced = " after differencing" * bool(self.orders.differencing_degree)
        if np.abs(rest).max() <= rounding * 2 ** (self.orders.d + self.orders.D):
            raise ValueError(
                f"Column {self._y!r} is {own[0] / trend[0]:g} in every row{differenced}: give a "
                f"series that varies{', or difference it less' * bool(differenced)}."
            )
        if not self.terms:
            return
        changes = changes[:, 1:]
        vanished = np.abs(changes).max(axis=0) < 1e-11 * np.nanmax(np.abs(self.covariates), axis=0)
        refuse_collinear(
            np.column_stack([trend, np.where(vanished, 0, changes)]),
            ["mu", *(f"{term}{differenced}" for term in self.terms)],
            intercept=False,
        )
