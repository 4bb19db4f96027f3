"""Updates that do not wait for a GPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Generic, Self, TypeGuard, TypeVar

import torch

from streameval.accumulators.base import Accumulator, spec_of_template
from streameval.accumulators.handle import Handle
from streameval.errors import InputError
from streameval.inputs.device import Reduced
from streameval.inputs.libraries import from_torch
from streameval.state import settings

A = TypeVar("A", bound=Accumulator)


class Deferred(Generic[A]):
    """Holds batches on their device, and gives them to `acc` once in `every` batches or on a read.

    It does so sooner if the tensors that it holds pass `max_bytes`. Every method of `acc` can be
    called on it. `acc` itself lacks the batches that wait. It is for one thread.

    >>> import streameval as se
    >>> import torch
    >>> from streameval.integrations.torch import Deferred
    >>> acc = Deferred(se.Multiclass(3), every=64)
    >>> acc.update(torch.tensor([0, 2]), y_score=torch.eye(3)[:2]).accuracy()
    0.5
    """

    _streams: tuple[tuple[Any, Any], ...] = ()
    """The devices and streams on which the waiting tensors were written."""

    def __init__(self, acc: A, every: int = 64, max_bytes: int = 1 << 26) -> None:
        spec_of_template(acc)
        self._acc, self._every = acc, settings.whole("every", every)
        self._max_bytes, self._handle = settings.whole("max_bytes", max_bytes), Handle(acc)
        self._waiting: list[tuple[Any, Any]] = []
        self._flushed = self._bytes = 0

    def update(self, *args: Any, **kwargs: Any) -> Self:
        """Take the accumulator's `args` and `kwargs`. The tensors may be written to afterwards.

        >>> import streameval as se
        >>> from streameval.integrations.torch import Deferred
        >>> Deferred(se.Binary()).update([0, 1], [1, 1]).rows
        2
        """
        scores, class_axis = kwargs.get("y_score"), kwargs.get("class_axis", -1)
        if (
            _is_plain(scores)
            and scores.is_floating_point()
            and scores.ndim > 1
            and class_axis in (1, -1)
        ):
            true = args[0] if args else kwargs.get("y_true")
            reduced = self._handle.reduced(true, scores.detach().movedim(class_axis, -1))
            if reduced is not None:
                kwargs = {n: v for n, v in kwargs.items() if n != "class_axis"} | {
                    "y_score": reduced
                }
        self._waiting.append(_mapped((args, kwargs), self._held))
        if len(self._waiting) >= self._every or self._bytes > self._max_bytes:
            self.flush()
        return self

    def flush(self) -> A:
        """Count the batches that wait, and return the accumulator.

        A bad one raises with its number, from 0. It counts for nothing, and the others in full.

        >>> import streameval as se
        >>> from streameval.integrations.torch import Deferred
        >>> Deferred(se.Multiclass(2)).update([0], [0]).update([1], [5]).flush()
        Traceback (most recent call last):
        streameval.errors.InputError: batch 1: y_pred, row 0: 5 is not one of the labels ...
        """
        self._wait_for_streams()
        self._waiting, self._bytes = _on_host(self._waiting), 0
        errors: dict[int, Exception] = {}
        while self._waiting:
            (args, kwargs), number = self._waiting.pop(0), self._flushed
            self._flushed += 1
            try:
                self._acc.update(*args, **kwargs)
            except (InputError, TypeError) as error:
                errors[number] = error
        if errors:
            number, cause = next(iter(errors.items()))
            others = f" (also refused: batches {list(errors)[1:]})" * (len(errors) > 1)
            kind = InputError if isinstance(cause, InputError) else TypeError
            raise kind(f"batch {number}: {cause}{others}") from None
        return self._acc

    def reset(self) -> Self:
        """Forget the accumulator's rows and the batches that wait, and number batches from 0.

        >>> import streameval as se
        >>> from streameval.integrations.torch import Deferred
        >>> Deferred(se.Binary()).update([1], [1]).reset().rows
        0
        """
        self._waiting, self._flushed, self._bytes = [], 0, 0
        self._acc.reset()
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(type(self._acc), name) or name in vars(self._acc)):
            raise AttributeError(name)
        if not callable(getattr(type(self._acc), name, None)):
            return getattr(self.flush(), name)
        # A method that is kept, and called later, must not miss the batches in between.
        return lambda *args, **kwargs: getattr(self.flush(), name)(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return self.flush() == (other.flush() if isinstance(other, Deferred) else other)

    def __getitem__(self, key: Any) -> Any:
        groups: Any = self.flush()
        return groups[key]

    def __iter__(self) -> Any:
        groups: Any = self.flush()
        return iter(groups)

    def __getstate__(self) -> dict[str, Any]:
        self._wait_for_streams()
        return vars(self)

    def __repr__(self) -> str:
        return f"<Deferred: {len(self._waiting)} waiting, {self._acc!r}>"

    def _held(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            self._bytes += getattr(value, "nbytes", 0)
            return value.copy() if hasattr(value, "copy") else copy(value)
        self._bytes += value.numel() * value.itemsize
        if not value.is_cpu:
            self._note_stream(value.device)
        return (
            value.detach().clone(memory_format=torch.contiguous_format)
            if _is_plain(value)
            else value
        )

    def _note_stream(self, device: Any) -> None:
        stream = _current_stream(device)
        if stream is not None and (device, stream) not in self._streams:
            self._streams += ((device, stream),)

    def _wait_for_streams(self) -> None:
        """Put whatever reads the waiting tensors behind the work that writes them."""
        for device, stream in self._streams:
            current = _current_stream(device)
            if current != stream:
                current.wait_stream(stream)
        self._streams = ()


def _current_stream(device: Any) -> Any:
    """Return the stream that work on a device now goes to, or None if it has no streams."""
    module: Any = getattr(torch, device.type, None)
    return module.current_stream(device) if hasattr(module, "current_stream") else None


def _is_plain(value: Any) -> TypeGuard[Any]:
    return isinstance(value, torch.Tensor) and value.layout is torch.strided and not value.is_nested


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of some arguments, with each array, tensor or other leaf changed."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Reduced):
        return Reduced(change(value.facts), value.width)
    if isinstance(value, Mapping):
        return {name: _mapped(each, change) for name, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_mapped(each, change) for each in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)


def _on_host(batches: list[Any]) -> list[Any]:
    """With one copy for each device and dtype, however many tensors there are."""
    alike = defaultdict(list)

    def note(value: Any) -> Any:
        if _is_plain(value):
            alike[value.device, value.dtype].append(value)
        return value

    _mapped(batches, note)
    arrays = {}
    for tensors in alike.values():
        joined, start = from_torch(torch.cat([each.reshape(-1) for each in tensors])), 0
        for tensor in tensors:
            arrays[id(tensor)] = joined[start : start + tensor.numel()].reshape(tensor.shape)
            start += tensor.numel()
    return list(_mapped(batches, lambda value: arrays.get(id(value), value)))
