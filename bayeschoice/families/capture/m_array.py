"""Expected and replicate m-arrays, given the numbers released."""

from collections.abc import Sequence

import numpy as np

from bayeschoice.data.histories import Histories, distinct_rows

from .study import Releases, Study


class MArray:
    """A row for each occasion and site of release, and a column for each of next capture."""

    def __init__(self, study: Study, releases: Releases, histories: Histories) -> None:
        sites, steps = study.sites, study.steps.shape[1]
        names = [""] if sites == 1 else [f" {site}" for site in histories.sites]
        labels = [f"{occasion}{site}" for occasion in histories.occasions for site in names]
        self.rows, self.columns = labels[:-sites], [*labels[sites:], "never"]
        row = releases.start * sites + releases.origin
        self.observed = np.zeros((len(self.rows), len(self.columns)), np.int64)
        cell = (releases.end - 1) * sites + releases.destination
        np.add.at(self.observed, (row, cell), releases.animals.astype(np.int64))

        # Releases with the same steps ahead of them share one multinomial.
        ahead = study.steps[releases.record] * (np.arange(steps) >= releases.start[:, None])
        examples, cohort = distinct_rows(np.column_stack([row, ahead]))
        self._row, self._ahead, self._sites = row[examples], ahead[examples], sites
        self._released = np.bincount(cohort, releases.animals).astype(np.int64)
        #: The values that one draw takes.
        self.width = len(examples) * len(self.columns) * sites

    def draw(self, rates: Sequence[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
        """The expected array and a replicate, for each draw of the rates."""
        survival, movement, capture = rates
        sites, cohorts = self._sites, len(self._row)
        arrival = survival[..., None] * movement
        alive = np.zeros((len(survival), cohorts, sites))
        cells = np.zeros((len(survival), cohorts, len(self.columns)))
        for t, kind in enumerate(self._ahead.T):
            alive += self._row[:, None] == t * sites + np.arange(sites)
            alive = (alive[..., None] * arrival[:, kind]).sum(axis=2)
            cells[..., t * sites : (t + 1) * sites] = alive * capture[:, kind]
            alive *= 1 - capture[:, kind]
        cells[..., -1] = np.maximum(1 - cells.sum(axis=2), 0)
        tables = [cells * self._released[:, None], rng.multinomial(self._released, cells)]
        rows, starts = np.unique(self._row, return_index=True)
        pooled = [np.zeros((len(cells), *self.observed.shape), table.dtype) for table in tables]
        for total, table in zip(pooled, tables, strict=True):
            total[:, rows] = np.add.reduceat(table, starts, axis=1)
        return pooled
