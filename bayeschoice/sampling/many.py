"""One fit for each group of a table, in this process or on any executor."""

import hashlib
import itertools
import pickle
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from bayeschoice.data import columns
from bayeschoice.sampling.progress import Progress
from bayeschoice.trace import WARNING, SamplingWarning

#: Tasks sent ahead of their results: enough to fill a cluster, few enough to bound memory.
_IN_FLIGHT = 512
_GROUPS_PER_TASK = 8
_SHOWN = 3


class Fits(dict[Hashable, Any]):
    """Results by group label, in the order of the labels.

    Attributes
    ----------
    failures
        The exception of each group that has no result, by label.
    marked
        For each group whose trace failed its checks, the reason.
    """

    def __init__(self) -> None:
        self.failures: dict[Hashable, BaseException] = {}
        self.marked: dict[Hashable, str] = {}

    def __repr__(self) -> str:
        return f"<Fits: {len(self)} done, {len(self.failures)} failed, {len(self.marked)} marked>"


def sample_by(
    factory: Callable[..., Any],
    data: pd.DataFrame,
    by: Hashable | Sequence[Hashable],
    executor: Executor | None = None,
    random_seed: int | np.random.Generator | None = None,
    reduce: Callable[[Any, Any], Any] | None = None,
    sample_options: Mapping[str, Any] | None = None,
    **factory_options: Any,
) -> Fits:
    """Build and sample one model for each group of rows.

    Parameters
    ----------
    factory
        A factory such as ``bc.ar``, or any function from a DataFrame to a PyMC model.
    data, by
        The table, and the column (or list of columns) whose values define the groups.
    executor
        Any ``concurrent.futures.Executor``, such as a process pool or Dask's
        ``client.get_executor()``. By default the fits run in this process.
    random_seed
        A group's draws depend on this and its label, not on the other groups or the executor.
    reduce
        ``reduce(model, trace)`` runs on the worker, and its result is kept in place of the trace.
    sample_options
        Options for `sample`. ``progressbar`` applies to the one bar for all groups.
    **factory_options
        Passed to the factory by name.

    Returns
    -------
    Fits
        A dict from label to result. A group that fails is in ``.failures`` instead, with a warning.

    Examples
    --------
    >>> import bayeschoice as bc
    >>> nile = bc.datasets.load("nile").eval("dam = year > 1898")
    >>> fits = bc.sample_by(bc.ar, nile, "dam", y="flow", p=1, random_seed=1)
    >>> list(fits)
    [False, True]
    """
    options = dict(sample_options or {})
    if "random_seed" in options:
        raise ValueError("Pass random_seed to sample_by itself, which gives each group its own.")
    show = options.pop("progressbar", True)
    entropy = int(np.random.default_rng(random_seed).integers(2**63))
    task = _Task(factory, factory_options, options, reduce, entropy)
    groups = _groups(columns.as_frame(data), by)
    outcomes: dict[Hashable, _Outcome] = {}
    with Progress(show) as progress:
        progress.stage("Fitting groups", "groups", total=len(groups))
        pending = ((label, rows()) for label, rows in groups.items())
        if executor is None:
            results: Iterator[Any] = ((label, task(label, rows)) for label, rows in pending)
        else:
            size = int(np.clip(len(groups) // 64, 1, _GROUPS_PER_TASK))
            results = _remotely(executor, task, itertools.batched(pending, size))
        for label, outcome in results:
            outcomes[label] = outcome
            progress.advance()

    fits = Fits()
    for label in groups:
        outcome = outcomes[label]
        if outcome.error is None:
            fits[label] = outcome.result
        else:
            fits.failures[label] = outcome.error
        if outcome.mark:
            fits.marked[label] = outcome.mark
    _report(fits.failures, "could not be fitted (see .failures)", UserWarning)
    _report(fits.marked, "failed the sampler's checks (see .marked)", SamplingWarning)
    return fits


@dataclass(frozen=True)
class _Outcome:
    result: Any = None
    mark: str = ""
    error: BaseException | None = None


@dataclass(frozen=True)
class _Task:
    factory: Callable[..., Any]
    factory_options: Mapping[str, Any]
    sample_options: Mapping[str, Any]
    reduce: Callable[[Any, Any], Any] | None
    entropy: int

    def __call__(self, label: Hashable, rows: pd.DataFrame) -> _Outcome:
        from bayeschoice.sampling.driver import sample  # a parent that only waits needs no PyMC

        parts = label if isinstance(label, tuple) else (label,)
        digest = hashlib.sha256(repr([str(part) for part in parts]).encode()).digest()
        seed = np.random.SeedSequence([self.entropy, int.from_bytes(digest)])
        try:
            model = self.factory(rows, **self.factory_options)
            with warnings.catch_warnings():  # the caller gives one warning for all groups
                warnings.simplefilter("ignore", SamplingWarning)
                trace = sample(model, random_seed=seed, progressbar=False, **self.sample_options)
            result = self.reduce(model, trace) if self.reduce else trace
        except Exception as error:
            return _Outcome(error=error.with_traceback(None))  # its frames would keep the trace
        return _Outcome(result, trace["posterior"].attrs.get(WARNING, ""))


def _groups(frame: pd.DataFrame, by: Any) -> dict[Hashable, Callable[[], pd.DataFrame]]:
    """For each label, as pandas' groupby would give it, a function that returns its rows."""
    names = by if isinstance(by, list) else [by]
    if not names:
        raise ValueError("by is empty: name the column whose values define the groups.")
    codes = np.array([columns.groups(frame, name)[0] for name in names])
    order = np.lexsort(codes[::-1])
    blocks = np.split(order, np.flatnonzero(np.diff(codes[:, order]).any(axis=0)) + 1)
    firsts = [block[0] for block in blocks]
    keys = zip(*(columns.column(frame, name).iloc[firsts].tolist() for name in names), strict=True)
    return {
        key if len(names) > 1 else key[0]: lambda rows=block: frame.iloc[rows]  # type: ignore[misc]
        for key, block in zip(keys, blocks, strict=True)
    }


def _remotely(
    executor: Executor, task: _Task, batches: Iterator[tuple[tuple[Hashable, pd.DataFrame], ...]]
) -> Iterator[tuple[Hashable, _Outcome]]:
    # cloudpickle, so that lambdas and PyMC distributions reach a process pool too.
    packed = cloudpickle.dumps(task)
    running: dict[Future[list[bytes]], list[Hashable]] = {}
    try:
        while True:
            for batch in itertools.islice(batches, _IN_FLIGHT - len(running)):
                running[_submit(executor, packed, batch)] = [label for label, _ in batch]
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                labels, error = running.pop(future), future.exception()
                for i, label in enumerate(labels):
                    yield label, _Outcome(error=error) if error else _unpack(future.result()[i])
    finally:
        for future in running:
            future.cancel()


def _submit(executor: Executor, packed: bytes, batch: Any) -> Future[list[bytes]]:
    try:
        return executor.submit(_run_batch, packed, batch)
    except RuntimeError as error:  # a broken pool must not lose the results already in hand
        failed: Future[list[bytes]] = Future()
        failed.set_exception(error)
        return failed


def _run_batch(packed: bytes, batch: Sequence[tuple[Hashable, pd.DataFrame]]) -> list[bytes]:
    task = pickle.loads(packed)
    return [_pack(task(label, rows)) for label, rows in batch]


def _pack(outcome: _Outcome) -> bytes:
    try:
        return cloudpickle.dumps(outcome)
    except Exception as error:
        return cloudpickle.dumps(_Outcome(error=error))


def _unpack(packed: bytes) -> _Outcome:
    try:
        return pickle.loads(packed)
    except Exception as error:
        return _Outcome(error=error)


def _report(reasons: Mapping[Hashable, Any], what: str, category: type[Warning]) -> None:
    if reasons:
        shown = [f"{label!r}: {why}" for label, why in itertools.islice(reasons.items(), _SHOWN)]
        warnings.warn(
            "\n".join([f"{len(reasons)} group(s) {what}.", *shown]), category, stacklevel=3
        )
