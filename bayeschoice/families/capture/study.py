"""An open-population study reduced to its kinds of step and its generalised m-array."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeschoice.data.histories import UNSAMPLED, distinct_rows


@dataclass(frozen=True, eq=False)
class Study:
    """Records are animals alike in history, fate and covariates. A step leads to the next occasion.

    Attributes
    ----------
    codes, animals, lost
        For each record: its history, its size, and whether it was lost at its last capture.
    steps
        The kind of each record's steps. Steps of one kind have the same probabilities.
    design
        For each kind of step: its ``length``, whether its end was ``sampled``, and by site the
        ``phi_index``, ``p_index`` and ``psi_index``. A regression adds its ``_matrix``.
    """

    codes: np.ndarray
    animals: np.ndarray
    lost: np.ndarray
    steps: np.ndarray
    design: Mapping[str, np.ndarray]

    @classmethod
    def of(
        cls,
        codes: np.ndarray,
        animals: np.ndarray,
        lost: np.ndarray,
        intervals: np.ndarray,
        indices: Mapping[str, np.ndarray],
        matrices: Mapping[str, np.ndarray],
    ) -> "Study":
        sampled = codes[:, 1:] != UNSAMPLED
        lengths = np.broadcast_to(np.unique(intervals, return_inverse=True)[1], sampled.shape)
        traits = [sampled, lengths, *(index[..., 0] for index in indices.values())]
        examples, kinds = distinct_rows(np.column_stack([x.ravel() for x in traits]))
        where = np.unravel_index(examples, sampled.shape)
        design = {"length": intervals[where[1]], "sampled": sampled[where].astype(float)}
        design |= {f"{name}_index": index[where] for name, index in indices.items()}
        design |= {f"{name}_matrix": matrix for name, matrix in matrices.items()}
        return cls(codes, animals, lost, kinds.reshape(sampled.shape), design)

    @property
    def sites(self) -> int:
        return self.design["phi_index"].shape[1]

    @property
    def lost_at(self) -> np.ndarray:
        """The number of the capture at which each record was lost, or -1."""
        return np.where(self.lost, (self.codes > 0).sum(axis=1), -1).astype(np.int16)

    def releases(self) -> "Releases":
        record, start = np.nonzero(self.codes > 0)
        last = np.r_[record[1:] != record[:-1], True]
        site = self.codes[record, start].astype(np.intp) - 1
        occasions = self.codes.shape[1]
        end = np.where(last, occasions, np.roll(start, -1))
        kept = ~(last & self.lost[record]) & (start < occasions - 1) & (self.animals[record] > 0)
        fields = (record, start, site, end, np.where(last, 0, np.roll(site, -1)))
        return Releases(*(field[kept] for field in (*fields, self.animals[record])))


@dataclass(frozen=True, eq=False)
class Releases:
    """Each release and the next capture. ``end`` is past the last occasion if there was none."""

    record: np.ndarray
    start: np.ndarray
    origin: np.ndarray
    end: np.ndarray
    destination: np.ndarray
    animals: np.ndarray


def m_array_plan(study: Study, releases: Releases) -> dict[str, Any]:
    """The counts of the m-array, and how to multiply out the probability of each of its cells.

    A cell is a product of steps: missed, ..., missed, caught. Neighbours are multiplied in pairs,
    level by level, and a pair that several cells share is multiplied once. With K kinds of step,
    factor k is a miss, K + k a capture and 2 K the identity.
    """
    kinds, steps = len(study.design["length"]), study.steps.shape[1]
    spans = np.minimum(releases.end, steps) - releases.start
    offsets = np.arange(2 ** int(steps - 1).bit_length())
    step = releases.start[:, None] + offsets
    factors = study.steps[releases.record[:, None], step.clip(max=steps - 1)]
    factors = np.where(step + 1 == releases.end[:, None], factors + kinds, factors)
    factors = np.where(offsets < spans[:, None], factors, 2 * kinds)
    plan = {}
    for level in range(int(steps - 1).bit_length()):
        pairs = factors.reshape(-1, 2)
        examples, products = distinct_rows(pairs)
        plan[f"left{level}"], plan[f"right{level}"] = pairs[examples].T
        factors = products.reshape(len(factors), -1)
    sites, never = study.sites, releases.end > steps
    row = factors[:, 0] * sites + releases.origin
    for name, cells, own in (
        ("seen", row * sites + releases.destination, ~never),
        ("never", row, never),
    ):
        plan[name], inverse = np.unique(cells[own], return_inverse=True)
        plan[f"{name}_counts"] = np.bincount(inverse, releases.animals[own]).astype(float)
    return plan
