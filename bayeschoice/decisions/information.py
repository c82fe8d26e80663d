"""What it is worth to learn more before deciding."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..records import Record
from .actions import Losses, compare, loss_draws
from .draws import Draws, Quantity, Trace, join_notes, one_batch
from .montecarlo import mean_and_error
from .regression import cross_fits

MAX_FEATURES = 1000
_MIN_DRAWS = 100
_MIN_DRAWS_PER_FEATURE = 20


@dataclass(frozen=True, repr=False, eq=False)
class Information(Record):
    """The expected fall in loss, with its ``mcse``, and the ``evpi`` that it cannot exceed."""

    value: float
    mcse: float
    evpi: float
    note: str = ""


def value_of_information(
    idata: Trace,
    losses: Losses,
    about: str | Iterable[str] | Callable[..., Any],
    group: str = "posterior",
    random_seed: int | np.random.Generator | None = None,
) -> Information:
    """The expected fall in loss from learning X first: min_a E[L_a] - E[min_a E[L_a | X]].

    E[L_a | X] comes from a regression on the draws. The rule that it suggests is scored on draws
    left out of the fit, so overfitting cannot inflate the value.

    Parameters
    ----------
    idata, losses, group
        As in `decide`.
    about
        The names of variables to be learnt exactly; or a function ``study(p)`` or
        ``study(p, rng)`` that simulates, for every draw of the posterior dataset, the summary of
        a planned study. It may return a list of several summaries.
    random_seed
        Seeds the ``rng`` passed to the study.

    Examples
    --------
    >>> import numpy as np, xarray as xr, bayeschoice as bc
    >>> draws = np.random.default_rng(1).normal(size=(4, 10_000))
    >>> posterior = xr.Dataset({"theta": (("chain", "draw"), draws)})
    >>> losses = {"keep": 0, "switch": lambda p: -p["theta"]}
    >>> study = lambda p, rng: rng.normal(p["theta"], 1)
    >>> round(bc.value_of_information(posterior, losses, study, random_seed=2).value, 1)
    0.3
    """
    source = Draws(idata, group)
    costs = loss_draws(source, losses)
    learnt = _learnt(source, about, random_seed)
    _, regrets, doubt = compare(costs, list(losses))
    note = join_notes(source.warning, doubt)
    if doubt:
        return Information(np.nan, np.nan, np.nan, note)
    evpi, error = mean_and_error(-regrets.min(axis=0))
    evpi = abs(evpi)
    if evpi == 0 or (not callable(about) and _settles(source, learnt, losses, costs)):
        return Information(evpi, error, evpi, note)

    count, size = sum(len(quantity.labels) for quantity in learnt), costs[0].size
    needed = max(_MIN_DRAWS, _MIN_DRAWS_PER_FEATURE * count)
    if count > MAX_FEATURES or size < needed:
        raise ValueError(
            f"A regression on {count} quantities needs {needed} draws, and at most {MAX_FEATURES} "
            f"quantities; the trace has {size} draws. Take more, or give a function that "
            "reduces what is learnt to the few summaries that matter."
        )
    targets = regrets.reshape(len(regrets), -1).T
    scored = []
    for fitted in cross_fits(one_batch(learnt).rows.T, targets):
        gains = -targets[np.arange(size), fitted.argmin(axis=1)]
        misfit = np.mean((fitted - targets) ** 2)
        scored.append((misfit, *mean_and_error(gains.reshape(source.shape))))
    (_, value, error), (_, runner_up, _) = sorted(scored)[:2]
    error = np.hypot(error, min(abs(value - runner_up) / 2, error))
    return Information(max(value, 0.0) + 0.0, float(error), evpi, note)


def _learnt(source: Draws, about: Any, random_seed: Any) -> list[Quantity]:
    if about is None:
        raise ValueError("about must name variables, or be a function that simulates a study.")
    if not callable(about):
        return source.select(about)
    parameters = list(inspect.signature(about).parameters.values())
    if len(parameters) > 1 and parameters[1].default is inspect.Parameter.empty:
        rng = np.random.default_rng(random_seed)
        return source.derive(lambda posterior: about(posterior, rng), "study", constant=True)
    return source.derive(about, "study", constant=True)


def _settles(source: Draws, learnt: list[Quantity], losses: Losses, costs: np.ndarray) -> bool:
    """Whether the losses can be computed from the variables learnt: no regression is needed."""
    labels = {label for quantity in learnt for label in quantity.labels}
    names = dict.fromkeys(q.variable for q in learnt if isinstance(q.variable, str))
    whole = [name for name in names if labels.issuperset(source.select(name)[0].labels)]
    try:
        return np.array_equal(loss_draws(Draws(source.dataset[whole]), losses), costs)
    except (AttributeError, ValueError):
        return False
