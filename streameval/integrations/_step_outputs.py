"""Finding the arguments of `update` in what a Lightning step returns."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from streameval.accumulators.base import empty_accumulator
from streameval.accumulators.collection import Collection
from streameval.errors import InputError, brief
from streameval.inputs.values import is_row
from streameval.integrations._members import AnyAccumulator
from streameval.state.spec import Spec

_TYPO_SIMILARITY = 0.88
"""A key that is at least this similar to a missing argument is refused as a typing error."""


def pick_outputs(outputs: Any, key: str | Callable[[Any], Any] | None) -> Any:
    """Return the part of a step's outputs that `key` names, or None if the batch is skipped."""
    if outputs is None or (isinstance(outputs, Mapping) and not outputs):
        return None
    if key is None:
        return outputs
    if callable(key):
        return key(outputs)
    if not isinstance(outputs, Mapping) or key not in outputs:
        raise InputError(f"the step's output has no {key!r}; to skip a batch, set it to None")
    return outputs[key]


def arguments_by_member(outputs: Any, template: AnyAccumulator) -> dict[str, dict[str, Any]]:
    """Return the arguments of `update` for each of `members_of(template)` that the step gives."""
    if not isinstance(template, Collection):
        return {"": arguments_in(outputs, template.spec)}
    by_member = {}
    for name, member in template.items():
        if not isinstance(outputs, Mapping) or name not in outputs:
            raise InputError(
                f"the step's output has no {name!r}; return a dict with each member's arguments "
                "under its name, or None there to skip the member"
            )
        if outputs[name] is None:
            continue
        try:
            by_member[name] = arguments_in(outputs[name], member.spec)
        except InputError as error:
            raise InputError(f"member {name!r}: {error}") from None
    return by_member


def arguments_in(outputs: Any, spec: Spec) -> dict[str, Any]:
    """Return the entries of a step's dict that are arguments of `update`."""
    names = _argument_names(spec)
    is_mean = names[0] == "values"
    if not isinstance(outputs, Mapping) or names[0] not in outputs:
        example = '{"values": losses}' if is_mean else '{"y_true": y, "y_score": logits}'
        raise InputError(
            f"the step must return a dict such as {example}, or one that holds such a dict under "
            "the callback's key="
        )
    if is_mean and not is_row(outputs["values"]) and outputs.get("sample_weight") is None:
        raise InputError(
            "the step returns one value for a whole batch, and a mean of those is wrong if batches "
            'differ in size or are padded; return a value for each row, as reduction="none" does'
        )
    missing = [name for name in names if name not in outputs]
    for key in outputs.keys() - names:
        spelling = "sample_weight" if key in ("weight", "weights") else str(key)
        similar = difflib.get_close_matches(spelling, missing, n=1, cutoff=_TYPO_SIMILARITY)
        if similar:
            raise InputError(f"the step returned {brief(key)}; did you mean {similar[0]!r}?")
    return {name: outputs[name] for name in names if name in outputs}


def _argument_names(spec: Spec) -> list[str]:
    """Return the name of every argument of `update` that a step may give with this spec."""
    of_task = inspect.signature(empty_accumulator(spec.plain).update).parameters
    names = dict.fromkeys([*of_task, *spec.required_columns, *spec.optional_columns])
    del names["count"]  # A step's "count" is likely to be its batch's size, and not repeats.
    return list(names)
