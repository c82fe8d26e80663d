"""Read the long table of a rat experiment, and reduce it to means by rat and phase."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeschoice.data import columns
from bayeschoice.data.coordinates import storable
from bayeschoice.families.hierarchies.layout import first_rows, positions_among

#: The populations of effects, in the order of every array of four here.
POPULATIONS = ("theta", "delta", "placebo", "drug")


@dataclass(frozen=True)
class RatRows:
    """Each row's position among ``rats`` and among the phases, and each rat's arm."""

    labels: pd.Index
    rats: pd.Index
    rat: np.ndarray
    phase: np.ndarray
    treated: np.ndarray


class RatColumns:
    """The names under which a table holds the design."""

    def __init__(
        self, rat: Hashable, phase: Hashable, treated: Hashable, phases: Sequence[Hashable]
    ) -> None:
        listed = list(phases) if pd.api.types.is_list_like(phases, allow_sets=False) else []
        self.phases = storable(pd.Index(listed, tupleize_cols=False))
        if len(listed) != 3 or not self.phases.is_unique:
            raise ValueError(
                "phases must list the labels of the control, intoxication and treatment phases, "
                f"three different ones in that order, not {phases!r}."
            )
        self.rat, self.phase, self.treated = rat, phase, treated

    def read(self, frame: pd.DataFrame) -> RatRows:
        rat, rats = columns.groups(frame, self.rat)
        codes, found = columns.groups(frame, self.phase)
        phase = positions_among(self.phases, found)[codes]
        columns.refuse_rows(
            frame,
            self.phase,
            phase < 0,
            f"is not one of the phases {', '.join(map(repr, self.phases.tolist()))}",
            "Correct it, or give your own three labels in order with phases=",
        )
        flags = columns.flags(frame, self.treated)
        treated = flags[first_rows(rat, len(rats))]
        self.refuse_other_arm(frame, flags != treated[rat])
        return RatRows(columns.row_labels(frame), rats, rat, phase, treated)

    def refuse_other_arm(self, frame: pd.DataFrame, differs: np.ndarray) -> None:
        columns.refuse_rows(
            frame,
            self.rat,
            differs,
            f"is a rat in both arms of column {self.treated!r}",
            "Give a rat the same arm in every phase; if each arm numbers its own rats, make the "
            "labels distinct",
        )

    def refuse_gaps(self, frame: pd.DataFrame, rows: RatRows) -> None:
        """Refuse a design that says nothing of an arm or of a phase."""
        in_arm = rows.treated[rows.rat]
        for treated, arm in ((False, "placebo"), (True, "drug")):
            if not (in_arm == treated).any():
                problem = f"is the arm of every rat, so the {arm} arm is empty"
                remedy = "Include both arms, marking the drug with True and the placebo with False"
                columns.refuse_rows(frame, self.treated, in_arm != treated, problem, remedy)
        for position, label in enumerate(self.phases.tolist()):
            if not (rows.phase == position).any():
                raise ValueError(
                    f"Column {self.phase!r} has no row of phase {label!r}. Some rats may miss a "
                    "phase, but not all: add those rows."
                )
        last = self.phases.tolist()[2]
        for members in (in_arm, ~in_arm):
            if not (rows.phase[members] == 2).any():
                problem = f"marks an arm that is empty in phase {last!r}"
                remedy = "Add that arm's measurements under treatment"
                columns.refuse_rows(frame, self.treated, members, problem, remedy)


class RatSummary:
    """Sufficient statistics, and moment estimates from them.

    Attributes
    ----------
    replicates, means
        Shaped (phase, rat). Means are less ``centre``, and 0 where a phase is missing.
    within, within_df
        For each phase, the sum of squares within rats and its degrees of freedom.
    steps
        For each population, the raw effects of the rats seen in the phases that reveal it.
    noise
        Shaped (population, phase): what sigma^2 adds to the variance of a raw effect.
    """

    def __init__(self, values: np.ndarray, rows: RatRows) -> None:
        self.treated, count = rows.treated, len(rows.rats)
        self.centre = float(values[rows.phase == 0].mean())
        shifted = values - self.centre
        self.spread = float(shifted.std())
        cells = rows.phase * count + rows.rat
        self.replicates = np.bincount(cells, minlength=3 * count).reshape(3, count).astype(float)
        shares = np.divide(1, self.replicates, np.zeros((3, count)), where=self.replicates > 0)
        self.means = np.bincount(cells, shifted, 3 * count).reshape(3, count) * shares
        self.within = np.bincount(rows.phase, (shifted - self.means.ravel()[cells]) ** 2)
        seen = self.replicates > 0
        self.within_df = (self.replicates - seen).sum(axis=1).astype(int)

        self.steps, self.noise = [], np.zeros((4, 3))
        everyone = np.ones(count, bool)
        for j, (k, members) in enumerate(
            [(0, everyone), (1, everyone), (2, ~self.treated), (2, self.treated)]
        ):
            members, after = members & seen[k], self.means[k]
            self.noise[j, k] = shares[k, members].mean()
            if k and (members & seen[k - 1]).any():
                members, after = members & seen[k - 1], after - self.means[k - 1]
                self.noise[j, k - 1] = shares[k - 1, members].mean()
            elif k:
                after = after - self.means[k - 1, seen[k - 1]].mean()
            self.steps.append(after[members])

    def rough_sigma(self) -> np.ndarray:
        usable = self.within > 1e-20 * self.spread**2
        if not usable.any():
            return np.full(3, min(step.std() or self.spread for step in self.steps) / 2)
        pooled = self.within[usable].sum() / self.within_df[usable].sum()
        return np.sqrt(np.where(usable, self.within / np.maximum(self.within_df, 1), pooled))

    def rough_tau(self, population: int, steps: np.ndarray) -> float:
        error = self.noise[population] @ self.rough_sigma() ** 2
        return float(np.sqrt(max(steps.var() - error, error / np.sqrt(len(steps)))))
