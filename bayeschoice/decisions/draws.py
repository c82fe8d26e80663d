"""From a trace and a ``what`` to checked, labelled arrays of draws."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ..convergence import BLOCK_VALUES, blocks
from ..labels import SAMPLE_DIMS, element_labels
from ..limits import refuse_huge
from ..trace import EVERY_ELEMENT, WARNING, Tails, read_notes, read_tails

type Trace = xr.DataTree | xr.Dataset | xr.DataArray
type Function = Callable[[xr.Dataset], Any]
type What = str | Iterable[str] | Function | Mapping[str, Function] | None

#: Of one element, over all chains.
MOST_DRAWS = 2 * 10**7
_NUMERIC = "biuf"


@dataclass(frozen=True)
class Quantity:
    """Draws shaped (chain, draw, element), of the stored ``variable`` unless they are derived."""

    draws: np.ndarray
    labels: list[str]
    tails: Tails
    notes: list[str]
    variable: Hashable | None = None


@dataclass(frozen=True)
class Batch:
    """Finite draws of a few elements, as floats shaped (element, chain, draw)."""

    draws: np.ndarray
    labels: list[str]
    tails: list[Tails]

    @property
    def rows(self) -> np.ndarray:
        """The draws with the chains end to end."""
        return self.draws.reshape(len(self.draws), -1)

    def recorded(self, field: str) -> np.ndarray:
        """One field of each element's `Tails`; NaN where it is unknown."""
        return np.array([getattr(tails, field) for tails in self.tails], dtype=float)


def join_notes(*notes: str) -> str:
    return "; ".join(dict.fromkeys(note for note in notes if note))


def listing(names: Iterable[object], most: int = 40) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


class Draws:
    """One group of a trace. ``warning`` says why it failed its checks, if it did."""

    def __init__(self, idata: Trace, group: str = "posterior") -> None:
        marks = []
        if isinstance(idata, xr.DataArray):  # as az.extract gives for one variable
            idata = idata.to_dataset(name="value" if idata.name is None else idata.name)
        if isinstance(idata, xr.DataTree):
            if idata.children or not idata.data_vars:
                if group not in idata.children:
                    raise ValueError(
                        f"The trace has no group {group!r}. It has: {listing(idata.children)}."
                    )
                if "posterior" in idata.children and not group.startswith("prior"):
                    marks.append(idata.children["posterior"].attrs.get(WARNING, ""))
                idata = idata.children[group]
            idata = idata.to_dataset()
        if not isinstance(idata, xr.Dataset):
            raise ValueError(
                f"Expected a trace (an xarray DataTree or Dataset), not {type(idata).__name__}. "
                "Pass the result of bc.sample, or wrap arrays with az.from_dict."
            )
        self.warning = join_notes(*map(str, [*marks, idata.attrs.get(WARNING, "")]))
        if "sample" in idata.dims and "draw" not in idata.dims:
            stacked = ["sample", *SAMPLE_DIMS]
            idata = idata.drop_vars(stacked, errors="ignore").rename_dims(sample="draw")
        if "draw" in idata.dims and "chain" not in idata.dims:
            idata = idata.drop_vars("chain", errors="ignore").expand_dims("chain")
        self.dataset = idata
        self.shape = (idata.sizes.get("chain", 0), idata.sizes.get("draw", 0))
        if 0 in self.shape:
            raise ValueError(f"Group {group!r} has no draws along dimensions 'chain' and 'draw'.")
        if math.prod(self.shape) > MOST_DRAWS:
            raise ValueError(
                f"Group {group!r} has {math.prod(self.shape):,} draws, over the limit of "
                f"{MOST_DRAWS:,}. Thin them, with .isel(draw=slice(None, None, 10))."
            )
        self._elements: dict[Hashable, tuple[Quantity, dict[str, list[int]]]] = {}

    @cached_property
    def names(self) -> list[Hashable]:
        variables = self.dataset.variables
        return [
            name
            for name in self.dataset.data_vars
            if set(SAMPLE_DIMS) <= set(variables[name].dims)
            and variables[name].dtype.kind in _NUMERIC
        ]

    def select(self, what: What) -> list[Quantity]:
        """The quantities that ``what`` names or computes."""
        if callable(what):
            name = getattr(what, "__name__", "")
            what = {name if name.isidentifier() else "value": what}
        if isinstance(what, Mapping):
            found = [q for name, f in what.items() for q in self.derive(f, str(name))]
        elif what is None:
            found = [self._whole(name) for name in self.names]
        elif isinstance(what, Iterable) and not isinstance(what, xr.DataArray):
            names = [what] if isinstance(what, str) else list(what)
            if not all(isinstance(name, str) for name in names):
                raise ValueError("A list of variables must hold their names, as text.")
            found = [self._named(name) for name in dict.fromkeys(names)]
        else:
            raise ValueError(
                "Give a variable's name, a list of names or a function of the posterior, such as "
                f"lambda p: p['a'] - p['b'], not a {type(what).__name__}."
            )
        if not any(quantity.labels for quantity in found):
            raise ValueError(f"Nothing was selected. The variables are: {listing(self.names)}.")
        return found

    def derive(self, function: Function, name: str, constant: bool = False) -> list[Quantity]:
        """Apply a function of the posterior. With ``constant`` it may return a plain number."""
        if not callable(function):
            raise ValueError(f"{name!r} must be a function of the posterior, not {function!r}.")
        try:
            found = self._shaped(function(self.dataset.copy()), name, constant)
        except KeyError as error:
            raise ValueError(
                f"The function for {name!r} looked up something that is not in the trace: "
                f"{str(error)[:200]}. The variables are: {listing(self.names)}."
            ) from error

        def changes(filled: Mapping) -> bool:
            with np.errstate(all="ignore"):
                others = self._shaped(function(self.dataset.assign(filled)), name, constant)
            return any((a.draws != b.draws).any() for a, b in zip(found, others, strict=True))

        # A comparison turns NaN into False without a sign, so see whether other values matter.
        # A function that changes with nothing filled is random, or gives NaN openly.
        if any(map(changes, self._without_nan)) and not changes({}):
            raise ValueError(
                f"{name!r} depends on NaN draws of {listing(self._with_nan)}. Remove those draws, "
                "or correct what produced them."
            )
        return found

    @cached_property
    def _with_nan(self) -> dict[Hashable, xr.Variable]:
        variables = {name: self.dataset.variables[name] for name in self.names}
        return {k: v for k, v in variables.items() if v.size and np.isnan(v.to_numpy().min())}

    @property
    def _without_nan(self) -> Iterator[dict[Hashable, xr.Variable]]:
        variables = self._with_nan.items()
        if variables:
            for fill in (-1e30, 1e30):
                yield {name: variable.fillna(fill) for name, variable in variables}
            yield {name: variable.fillna(variable.mean("draw")) for name, variable in variables}

    def _whole(self, name: Hashable) -> Quantity:
        variables = self.dataset.variables
        variable = variables[name]
        self._check(variable, name)
        labels = _labels(name, variable, variables)
        # xarray copies attributes to a variable computed from another, where they are false.
        own = variable.attrs.get("record_of", name) == name
        tails, notes = (read_tails(variable), read_notes(variable)) if own else (Tails(), {})
        general = notes.get(EVERY_ELEMENT, "")
        remarks = [join_notes(general, notes.get(label, "")) for label in labels]
        return Quantity(self._arranged(variable), labels, tails, remarks, name)

    def _named(self, label: str) -> Quantity:
        """A variable or one element. Names may hold brackets too, as in ``"C(x)[T.b]"``."""
        if label in self.dataset.data_vars:
            return self._whole(label)
        stems = [label[:at] for at, letter in enumerate(label) if letter == "["]
        owners = [stem for stem in reversed(stems) if stem in self.dataset.data_vars]
        if not owners:
            raise ValueError(
                f"Unknown variable {label!r}. The variables are: {listing(self.names)}."
            )
        for name in owners:
            if name not in self._elements:
                whole, places = self._elements[name] = self._whole(name), dict[str, list[int]]()
                for at, each in enumerate(whole.labels):
                    places.setdefault(each, []).append(at)
            whole, places = self._elements[name]
            if rows := places.get(label):
                notes = [whole.notes[row] for row in rows]
                return Quantity(
                    whole.draws[..., rows], [label] * len(rows), whole.tails, notes, name
                )
        raise ValueError(f"No element {label!r}. Choose from: {listing(whole.labels)}.")

    def _shaped(self, result: Any, name: str, constant: bool) -> list[Quantity]:
        if isinstance(result, list | tuple):
            result = dict(zip(element_labels(name, [range(len(result))]), result, strict=True))
        if isinstance(result, Mapping):
            return [q for k, v in result.items() for q in self._shaped(v, str(k), constant)]
        coords: Mapping = {}
        if isinstance(result, xr.DataArray) and result.ndim:
            variable, coords = result.variable, result.coords.variables
        else:
            array = np.asarray(result)
            if constant and array.ndim == 0:
                array = np.broadcast_to(array, self.shape)
            elif array.shape == (self.shape[0] * self.shape[1],):
                array = array.reshape(self.shape)
            leading = SAMPLE_DIMS if array.ndim >= 2 else ()
            dims = [*leading, *(f"axis_{i}" for i in range(len(leading), array.ndim))]
            variable = xr.Variable(dims, array)
        self._check(variable, name)
        labels = _labels(name, variable, coords)
        return [Quantity(self._arranged(variable), labels, Tails(), [""] * len(labels))]

    def _check(self, variable: xr.Variable, name: Hashable) -> None:
        if variable.dtype.kind not in _NUMERIC:
            raise ValueError(f"{name!r} must hold real numbers, but has dtype {variable.dtype}.")
        if tuple(variable.sizes.get(dim) for dim in SAMPLE_DIMS) != self.shape:
            raise ValueError(
                f"{name!r} has shape {dict(variable.sizes)}, but needs a value for every chain and "
                f"draw, {self.shape}. Do not average over the draws or select among them."
            )

    def _arranged(self, variable: xr.Variable) -> np.ndarray:
        places = [variable.dims.index(dim) for dim in SAMPLE_DIMS]
        return np.moveaxis(variable.to_numpy(), places, [0, 1]).reshape(*self.shape, -1)


def _labels(name: Hashable, variable: xr.Variable, coords: Mapping) -> list[str]:
    axes = [
        coords[dim].to_numpy() if dim in coords else range(size)
        for dim, size in zip(variable.dims, variable.shape, strict=True)
        if dim not in SAMPLE_DIMS
    ]
    return element_labels(name, axes)


def batches(quantities: Iterable[Quantity]) -> Iterator[Batch]:
    """Batches of bounded size: long vectors are cut, and scalars are put together."""
    waiting: list[Batch] = []
    held = 0
    for quantity in quantities:
        for part, block in blocks(quantity.draws):
            waiting.append(Batch(block, quantity.labels[part], [quantity.tails] * len(block)))
            held += block.size
            if held >= BLOCK_VALUES // 2:
                yield _merged(waiting)
                waiting, held = [], 0
    if waiting:
        yield _merged(waiting)


def one_batch(quantities: list[Quantity]) -> Batch:
    """All the elements together, for a decision that joins them."""
    elements, shape = sum(len(q.labels) for q in quantities), quantities[0].draws.shape[:2]
    refuse_huge(elements * math.prod(shape), "A copy of the draws", "Select fewer, or thin them.")
    draws, labels, tails = np.empty((elements, *shape)), list[str](), list[Tails]()
    for batch in batches(quantities):
        draws[len(labels) :][: len(batch.labels)] = batch.draws
        labels += batch.labels
        tails += batch.tails
    draws.flags.writeable = False
    return Batch(draws, labels, tails)


def _merged(parts: list[Batch]) -> Batch:
    draws = np.concatenate([part.draws for part in parts]) if parts[1:] else parts[0].draws
    labels = [label for part in parts for label in part.labels]
    finite = np.isfinite(draws)
    if not finite.all():
        element, chain, draw = np.argwhere(~finite)[0]
        raise ValueError(
            f"{labels[element]} has {np.sum(~finite[element])} NaN or infinite draws, the first "
            f"in chain {chain}, draw {draw}. Remove those draws, or correct what produced them."
        )
    draws.flags.writeable = False  # users' losses see these draws many times
    return Batch(draws, labels, [tails for part in parts for tails in part.tails])
