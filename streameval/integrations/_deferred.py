"""Updates that do not wait for a GPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Generic, Self, TypeVar

import torch

from streameval.accumulators.base import Accumulator
from streameval.accumulators.collection import Collection
from streameval.accumulators.untraced import untraced
from streameval.errors import InputError
from streameval.inputs.device import Reduced
from streameval.inputs.libraries import from_torch
from streameval.integrations._batches import is_plain_tensor
from streameval.integrations._members import check_template
from streameval.state import settings
from streameval.state.tasks.single_label import SingleLabelTask

A = TypeVar("A", bound=Accumulator | Collection)


class Deferred(Generic[A]):
    """Hold batches on the GPU and count them later, so that a training step does not wait.

    Every method of the accumulator can be called on it, and first counts the batches that wait. Use
    it from one thread only.

    Args:
        acc: The accumulator or `Collection` to count into. Read results through the `Deferred`,
            since `acc` itself lacks the batches that wait.
        every: How many batches to hold before counting them.
        max_bytes: The size of the held tensors above which they are counted sooner. The default is
            64 MiB.

    Raises:
        InputError: If `acc` is not an accumulator, or a limit is not a positive whole number.

    Example:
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
        check_template(acc)
        self._acc = acc
        self._every = settings.whole("every", every)
        self._max_bytes = settings.whole("max_bytes", max_bytes)
        self._waiting: list[tuple[Any, Any]] = []
        """The `args` and `kwargs` of each batch that is not yet counted."""
        self._bytes = 0
        """The size of the arrays and tensors that wait."""
        self._flushed = 0
        """How many batches have been given to the accumulator."""

    @untraced
    def update(self, *args: Any, **kwargs: Any) -> Self:
        """Hold a batch, to be counted later. You may overwrite its tensors afterwards.

        Args:
            *args: The positional arguments of the accumulator's `update`.
            **kwargs: The keywords of the accumulator's `update`, such as `y_score`. For a
                `Collection`, a dict of those for each member.

        Returns:
            This object, so that calls can be chained.

        Raises:
            InputError: If this call counts the held batches, and one of them is refused.

        Example:
            >>> import streameval as se
            >>> from streameval.integrations.torch import Deferred
            >>> Deferred(se.Binary()).update([0, 1], [1, 1]).rows
            2
        """
        if isinstance(self._acc, Collection):
            for name, member in self._acc.items():
                if isinstance(kwargs.get(name), Mapping):
                    kwargs[name] = _with_reduced_scores(member, (), kwargs[name])
        else:
            kwargs = _with_reduced_scores(self._acc, args, kwargs)
        self._waiting.append(_map_leaves((args, kwargs), self._copy_to_hold))
        if len(self._waiting) >= self._every or self._bytes > self._max_bytes:
            self.flush()
        return self

    def flush(self) -> A:
        """Count the batches that wait.

        Returns:
            The accumulator, which now has every batch.

        Raises:
            InputError: If a batch is refused. The message gives its number, from 0. None of that
                batch is counted, and the others are counted in full.

        Example:
            >>> import streameval as se
            >>> from streameval.integrations.torch import Deferred
            >>> Deferred(se.Multiclass(2)).update([0], [0]).update([1], [5]).flush()
            Traceback (most recent call last):
            streameval.errors.InputError: batch 1: y_pred, row 0: 5 is not one of the labels ...
        """
        self._wait_for_streams()
        self._waiting = _copy_to_host(self._waiting)
        self._bytes = 0
        errors: dict[int, Exception] = {}
        while self._waiting:
            args, kwargs = self._waiting.pop(0)
            batch_number = self._next_batch_number()
            try:
                self._count(args, kwargs)
            except (InputError, TypeError) as error:
                errors[batch_number] = error
        if errors:
            raise _combined_error(errors) from None
        return self._acc

    def reset(self) -> Self:
        """Forget the accumulator's rows and the batches that wait, and number batches from 0.

        Returns:
            This object, so that calls can be chained.

        Example:
            >>> import streameval as se
            >>> from streameval.integrations.torch import Deferred
            >>> Deferred(se.Binary()).update([1], [1]).reset().rows
            0
        """
        self._waiting = []
        self._bytes = 0
        self._flushed = 0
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

    def __len__(self) -> int:
        groups: Any = self.flush()
        return len(groups)

    def __bool__(self) -> bool:
        return True  # Python would otherwise ask for a length, which few accumulators have.

    def __getstate__(self) -> dict[str, Any]:
        self._wait_for_streams()
        return vars(self)

    def __repr__(self) -> str:
        return f"<Deferred: {len(self._waiting)} waiting, {self._acc!r}>"

    def _next_batch_number(self) -> int:
        """Return the number by which an error names the next batch to be counted."""
        self._flushed += 1
        return self._flushed - 1

    def _count(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Count one batch, which is now on the host."""
        self._acc.update(*args, **kwargs)

    def _copy_to_hold(self, value: Any) -> Any:
        """Return a copy of an argument that the caller may go on to change, and note its size."""
        if not isinstance(value, torch.Tensor):
            self._bytes += getattr(value, "nbytes", 0)
            return value.copy() if hasattr(value, "copy") else copy(value)
        self._bytes += value.numel() * value.itemsize
        if not value.is_cpu:
            self._note_stream(value.device)
        if not is_plain_tensor(value):
            return value  # The accumulator will refuse it.
        return value.detach().clone(memory_format=torch.contiguous_format)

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


def _with_reduced_scores(
    acc: Accumulator, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """Return a copy of a batch's keywords, with only what the task needs of its scores."""
    keywords = dict(kwargs)
    reduced = _reduced_scores(acc, args, kwargs)
    if reduced is not None:
        keywords["y_score"] = reduced
        keywords.pop("class_axis", None)
    return keywords


def _reduced_scores(
    acc: Accumulator, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Reduced | None:
    """Return the little that the task needs of a batch's scores, or None if it needs all."""
    scores = kwargs.get("y_score")
    if kwargs.get("score_ids") is not None:  # Top-k lists are small already.
        return None
    class_axis = kwargs.get("class_axis", -1)
    if not (is_plain_tensor(scores) and scores.is_floating_point() and scores.ndim > 1):
        return None
    writer = acc.spec.task.writer
    if class_axis not in (1, -1) or not isinstance(writer, SingleLabelTask):
        return None
    y_true = args[0] if args else kwargs.get("y_true")
    return writer.reduced(y_true, scores.detach().movedim(class_axis, -1))


def _current_stream(device: Any) -> Any:
    """Return the stream that work on a device now goes to, or None if it has no streams."""
    module: Any = getattr(torch, device.type, None)
    return module.current_stream(device) if hasattr(module, "current_stream") else None


def _combined_error(errors: dict[int, Exception]) -> Exception:
    """Return one error for the refused batches, given the error of each by its number."""
    first, *others = errors
    message = f"batch {first}: {errors[first]}"
    if others:
        message += f" (also refused: batches {others})"
    return InputError(message) if isinstance(errors[first], InputError) else TypeError(message)


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """Return a copy of nested arguments, with `change` applied to each array or other leaf."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Reduced):
        return Reduced(change(value.facts), value.width)
    if isinstance(value, Mapping):
        return {name: _map_leaves(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map_leaves(item, change) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)


def _copy_to_host(batches: list[Any]) -> list[Any]:
    """Return the batches with NumPy arrays in place of their tensors.

    Each copy waits for the device, so there is only one for each device and dtype.
    """
    tensors_by_type = defaultdict(list)

    def collect(value: Any) -> Any:
        if is_plain_tensor(value):
            tensors_by_type[value.device, value.dtype].append(value)
        return value

    _map_leaves(batches, collect)
    arrays_by_id = {}
    for tensors in tensors_by_type.values():
        joined = from_torch(torch.cat([tensor.reshape(-1) for tensor in tensors]))
        start = 0
        for tensor in tensors:
            stop = start + tensor.numel()
            arrays_by_id[id(tensor)] = joined[start:stop].reshape(tensor.shape)
            start = stop
    return list(_map_leaves(batches, lambda value: arrays_by_id.get(id(value), value)))
