"""Finding the arguments of `update` in what a Lightning step returns."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from streameval.accumulators.base import empty_accumulator
from streameval.errors import InputError, brief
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


def arguments_in(outputs: Any, spec: Spec) -> dict[str, Any]:
    """Return the entries of a step's dict that are arguments of `update`."""
    if not isinstance(outputs, Mapping) or "y_true" not in outputs:
        raise InputError(
            'the step must return a dict such as {"y_true": y, "y_score": logits}, or one that '
            "holds such a dict under the callback's key="
        )
    names = _argument_names(spec)
    missing = [name for name in names if name not in outputs]
    for key in outputs.keys() - names:
        spelling = "sample_weight" if key in ("weight", "weights") else str(key)
        similar = difflib.get_close_matches(spelling, missing, n=1, cutoff=_TYPO_SIMILARITY)
        if similar:
            raise InputError(f"the step returned {brief(key)}; did you mean {similar[0]!r}?")
    return {name: outputs[name] for name in names if name in outputs}


def _argument_names(spec: Spec) -> list[str]:
    """Return the name of every argument that `update` takes with this spec."""
    of_task = inspect.signature(empty_accumulator(spec.plain).update).parameters
    return list(dict.fromkeys([*of_task, *spec.required_columns, *spec.optional_columns]))
