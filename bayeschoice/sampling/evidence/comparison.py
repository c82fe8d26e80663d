"""``compare``: posterior probabilities of models for the same data."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import softmax

from bayeschoice.graphs.tape import value_of
from bayeschoice.model import standing_of
from bayeschoice.sampling.evidence import widths
from bayeschoice.sampling.evidence.marginal import log_marginal
from bayeschoice.sampling.evidence.normalisation import improper_priors
from bayeschoice.sampling.job import Job
from bayeschoice.sampling.progress import Progress
from bayeschoice.trace import SamplingWarning


def compare(
    models: Mapping[Any, pm.Model],
    prior: Mapping[Any, float] | Sequence[float] | None = None,
    *,
    random_seed: int | np.random.Generator | np.random.SeedSequence | None = None,
    progressbar: bool = True,
) -> pd.DataFrame:
    """Weigh models by their evidence: P(model | y) is proportional to P(model) m(y | model).

    Parameters
    ----------
    models
        Models by name, all of the same observations, in any row order. An improper prior is
        allowed only if every model has the same one on the same variable.
    prior
        The models' prior weights, by name or in order. They are equal by default.
    random_seed
        The same seed gives the same table.
    progressbar
        Show progress once the work has taken two seconds.

    Returns
    -------
    DataFrame
        A row for each model, in the order given: ``log_evidence`` (relative to the best model
        under improper priors), its Monte Carlo ``error``, ``probability`` and ``note``. Where a
        model has default priors that the others do not share, the note says what happens when
        all such priors are ten times wider.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> lake = bc.datasets.load("lake_huron")
    >>> table = bc.compare({p: bc.ar(lake, "level", p=p) for p in (1, 2, 3)}, random_seed=1)
    >>> int(table["probability"].idxmax())
    2
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError(
            "models must be a dict from names to models, such as "
            "{'AR(1)': bc.ar(data, 'y', p=1), 'AR(2)': bc.ar(data, 'y', p=2)}."
        )
    relative = _refuse_unshared_improper(models)
    unchecked = _refuse_different_data(models)
    log_prior = _log_prior(prior, list(models))
    defaults = widths.unshared_defaults(list(models.values()))
    unshared = [
        [name for name in names if widths.can_be_wider(model, name)]
        for model, names in zip(models.values(), defaults, strict=True)
    ]
    found, changes = [], []
    streams = np.random.default_rng(random_seed).spawn(len(models))
    with Progress(progressbar) as progress:
        for model, names, rng in zip(models.values(), unshared, streams, strict=True):
            job = Job(model, rng, progress)
            found.append(log_marginal(job))
            changes.append(widths.change(job, names, found[-1]) if names else (0.0, 0.0))
    logs = np.array([each.log for each in found])
    if not np.isfinite((logs + log_prior).max()):
        failed = next(name for name, log in zip(models, logs, strict=True) if not np.isfinite(log))
        raise ValueError(
            f"Model {failed!r} has no finite evidence, so the models cannot be weighed. Look for "
            "data that it rules out, or a posterior that is improper."
        )
    wider = softmax(logs + log_prior + np.nan_to_num([change for change, _ in changes]))
    notes = []
    for i, (name, each) in enumerate(zip(models, found, strict=True)):
        parts = [f"the evidence is unreliable: {each.note}"] if each.note else []
        if each.note:
            warnings.warn(f"For model {name!r}, {parts[0]}.", SamplingWarning, stacklevel=2)
        if name in unchecked:
            parts.append("it has no observed variable, so its data could not be checked")
        if unshared[i]:
            known = not np.isnan(changes).any()
            parts.append(_width_note(unshared[i], *changes[i], wider[i] if known else None))
        elif defaults[i]:
            parts.append(f"{_priors_on(defaults[i])} cannot be wider (bounded)")
        notes.append("; ".join(parts))
    return pd.DataFrame(
        {
            "log_evidence": logs - logs.max() if relative else logs,
            "error": [each.error for each in found],
            "probability": softmax(logs + log_prior),
            "note": notes,
        },
        index=pd.Index(list(models), name="model", tupleize_cols=False),
    )


def _priors_on(names: Sequence[str]) -> str:
    return f"default {', '.join(names)} prior{'s' * (len(names) > 1)}"


def _width_note(names: Sequence[str], change: float, error: float, share: float | None) -> str:
    priors = _priors_on(names)
    if np.isnan(change):
        return f"depends on the {priors}: try 10x wider"
    amount = f"{'about ' * int(error >= 0.05)}{change:+.{2 if error < 0.005 else 1}f}"
    outcome = "" if share is None else f", probability {share:.2g}"
    return f"{priors} 10x wider: log evidence {amount}{outcome}"


def _refuse_unshared_improper(models: Mapping[Hashable, pm.Model]) -> bool:
    """Whether there are improper priors, once they are seen to be common to all the models."""
    improper = {name: improper_priors(model) for name, model in models.items()}
    for name, own in improper.items():
        for variable, form in own.items():
            for other, theirs in improper.items():
                if theirs.get(variable) != form:
                    raise ValueError(
                        f"Model {name!r} has an improper prior on {variable!r} ({form.text}), and "
                        f"model {other!r} does not have the same one on the same variable. Its "
                        "arbitrary constant would multiply the Bayes factor: give a proper prior."
                    )
    return any(improper.values())


def _refuse_different_data(models: Mapping[Hashable, pm.Model]) -> list[Hashable]:
    """Returns the models whose data are hidden in potentials."""
    seen = {name: model for name, model in models.items() if model.observed_RVs}
    names = list(seen)
    for name in names[1:]:
        pair = seen[names[0]], seen[name]
        given = [standing_of(model).family.conditioning for model in pair]
        if given[0] != given[1]:
            first, second = (each or "unconditional" for each in given)
            cause = f"one likelihood is {first} and the other {second}"
        elif not (cause := _difference(*map(_observations, pair))):
            continue
        raise ValueError(
            f"Models {names[0]!r} and {name!r} are fitted to different data: {cause}. Evidences "
            "are comparable only for the same rows, transformation and differencing order."
        )
    return [name for name in models if name not in seen]


def _observations(model: pm.Model) -> list[np.ndarray]:
    values = (value_of(model.rvs_to_values[variable]) for variable in model.observed_RVs)
    return [np.asarray(value, float).squeeze() for value in values]


def _difference(first: list[np.ndarray], second: list[np.ndarray]) -> str:
    """How two sets of observations differ, apart from their order and their division."""
    a, b = (np.sort(np.concatenate([x.ravel() for x in each])) for each in (first, second))
    a, b = a[~np.isnan(a)], b[~np.isnan(b)]
    if len(a) != len(b):
        return f"they have {len(a):,} and {len(b):,} observed values"
    # A transformation computed in two ways may differ by rounding.
    slack = 1e-12 * np.ptp(a) if len(a) else 0
    if len(first) == len(second) == 1 and first[0].ndim == 2 and first[0].shape == second[0].shape:
        a, b = (table[np.lexsort(table.T)] for [table] in (first, second))
    same = np.allclose(a, b, rtol=1e-15, atol=slack, equal_nan=True)
    return "" if same else "the observed values differ"


def _log_prior(prior: Any, names: list[Hashable]) -> np.ndarray:
    if prior is None:
        return np.zeros(len(names))
    if isinstance(prior, Mapping | pd.Series):
        if set(prior.keys()) != set(names):
            raise ValueError(f"prior must have a weight for each of {names}, and for no others.")
        prior = [prior[name] for name in names]
    try:
        weights = np.asarray(prior, float)
    except (TypeError, ValueError):
        weights = np.empty(0)
    valid = np.isfinite(weights).all() and (weights >= 0).all() and weights.any()
    if weights.shape != (len(names),) or not valid:
        raise ValueError(
            f"prior must be {len(names)} finite weights, none negative and not all zero, one for "
            f"each model, not {prior!r}."
        )
    with np.errstate(divide="ignore"):
        return np.log(weights)
