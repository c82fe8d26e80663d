"""The samplers of an open population. Both work in coordinates that follow its ridges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pytensor.gradient import NullTypeGradError

from bayeschoice.sampling import importance
from bayeschoice.sampling.job import MOST_BATCH_DIMENSIONS, Job, Method, Run
from bayeschoice.sampling.modes import Mode, find_modes, that_matter
from bayeschoice.sampling.proposal import Proposal

from . import hamiltonian
from .climb import only_mode
from .gradient import PosteriorGradient
from .ridges import Ridge, Straightened
from .score import Score
from .study import Releases, Study

#: With more parameters than this, sparse data make importance sampling the slower of the two.
_FEW_PARAMETERS = 24
#: It is still the quicker where this many trial points of a normal fit have this efficiency.
_TRIAL_POINTS, _NEARLY_NORMAL = 1000, 0.4
_MODE_SEARCH_OPERATIONS = 3e9
#: Starts times parameters. The highest starts are not preferred: they may all lie on one mode.
_MOST_START_VALUES = 3000


@dataclass(frozen=True)
class Samplers:
    study: Study
    releases: Releases
    ridges: Sequence[Ridge]

    def in_order(self, parameters: int) -> dict[str, Method]:
        both = [("importance", self._importance), ("hmc", self._hamiltonian)]
        return dict(both if parameters <= _FEW_PARAMETERS else reversed(both))

    def _importance(self, job: Job) -> Run | None:
        if job.target.size > MOST_BATCH_DIMENSIONS:
            return None
        view, starts = self._straightened(job)
        modes = find_modes(view.log_density, starts, _MODE_SEARCH_OPERATIONS / view.cost)
        top = max((mode.height for mode in modes), default=0)
        modes = that_matter(modes, top - 100 - 5 * view.size)
        return importance.run(job, modes, view) if modes else None

    def _hamiltonian(self, job: Job) -> Run | None:
        if not 0 < job.target.size <= hamiltonian.MOST_DIMENSIONS:
            return None
        job.progress.stage("Finding the mode")
        view, starts = self._straightened(job)
        score = Score(self.study, self.releases)
        try:
            gradient = partial(view.gradient, of_target=PosteriorGradient(job, score))
        except (NullTypeGradError, NotImplementedError):  # a user's prior has no gradient
            return None
        if not (mode := only_mode(view.log_density, gradient, starts)):
            return None
        if job.can_hand_over and _nearly_normal(job, view, mode):
            run = importance.run(job, [mode], view)
            if run and not run.problems:
                return run
        return hamiltonian.run(job, view, gradient, score.cost, mode)

    def _straightened(self, job: Job) -> tuple[Straightened, np.ndarray]:
        """The job's target, and its starts."""
        view = Straightened(job.target, self.ridges, self.study.sites)
        starts = job.starts(job.target)[: _MOST_START_VALUES // max(view.size, 1)]
        return view, np.array([view.start(point) for point in starts])


def _nearly_normal(job: Job, view: Straightened, mode: Mode) -> bool:
    if view.size > MOST_BATCH_DIMENSIONS:
        return False
    points, proposed = Proposal.around([mode]).draw(_TRIAL_POINTS, job.rng)
    density = view.log_density(points.T)
    return importance.Weighted(points, density, density - proposed).efficiency > _NEARLY_NORMAL
