"""The arguments of a leaderboard's update, in which some give a column for each model."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from streameval.errors import InputError, RowError, brief
from streameval.inputs.batch import Batch
from streameval.inputs.column_names import check_same_order

R = TypeVar("R")

MODEL_ARGUMENTS = ("y_pred", "y_score", "score_ids")
"""The arguments of `update` that each model has for itself."""

_ARGUMENT_IN_TEXT = re.compile(rf"\b(?:{'|'.join(MODEL_ARGUMENTS)})\b(?!=)")


class ModelBatches(Batch):
    """A batch for each model, all of the same rows. Its own columns are cluster ids and counts."""

    def __init__(self, by_model: dict[str, Batch]) -> None:
        first_model, first = next(iter(by_model.items()))
        super().__init__(first.shape)
        self.by_model = by_model
        for model, own in by_model.items():
            self.cells += max(own.cells, own.rows)
            self.is_serial = self.is_serial or own.is_serial
            if own.unmatched:
                for name in own.unmatched.keys() & self.unmatched.keys():
                    check_same_order(
                        f"model {model!r}",
                        own.unmatched[name],
                        self.unmatched[name],
                        f"model {first_model!r}",
                    )
                first_model = first_model if self.unmatched else model
                self.unmatched = {**own.unmatched, **self.unmatched}


def model_argument(argument: str, model: str) -> str:
    """Return the name of one model's column in an argument, such as "y_pred[tiny]".

    Errors have such names, and `update` takes them as keywords.
    """
    return f"{argument}[{model}]"


def columns_by_model(argument: str, given: Any, models: Sequence[str]) -> Mapping[str, Any]:
    """Return each model's column in a mapping or a data frame. Raise if it has other names."""
    if isinstance(given, Mapping):
        names = list(given)
    elif hasattr(given, "column_names") or hasattr(given, "columns"):
        names = list(given.column_names if hasattr(given, "column_names") else given.columns)
    else:
        raise InputError(
            f"{argument} must map each model's name to its column, as a dict or a data frame "
            f"does, such as {{{models[0]!r}: ..., {models[1]!r}: ...}}; it is a "
            f"{type(given).__name__}"
        )
    present = set(names)
    missing = [model for model in models if model not in present]
    if missing or len(names) > len(models):
        unknown = [name for name in names if name not in models]
        if unknown:
            raise InputError(f"{argument}: {no_such_model(unknown[0], models, missing)}")
        if not missing:
            raise InputError(f"{argument} has more than one column with the same model's name")
    columns = {model: given[model] for model in models if model in present}
    missing = [model for model in models if columns.get(model) is None]
    if missing:
        raise InputError(
            f"{argument} has nothing for {brief(missing)}; every model needs a column in every "
            "batch, since they are compared on the same rows"
        )
    return columns


def no_such_model(name: Any, models: Sequence[str], likely: Sequence[str] = ()) -> str:
    """Say that a name is not a model's, and suggest the closest of the `likely` ones, or of all."""
    by_lower_case = {model.lower(): model for model in likely or models}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, 1)
    remedy = f"the models are {brief(list(models))}"
    if close:
        remedy = f"did you mean {by_lower_case[close[0]]!r}?"
    return f"there is no model {brief(name)}; {remedy}"


def naming_errors(model: str, step: Callable[..., R], *args: Any, **kwargs: Any) -> R:
    """Run a step for one model, so that an error about its own columns says whose they are."""

    def renamed(text: str) -> str:
        return _ARGUMENT_IN_TEXT.sub(lambda found: model_argument(found[0], model), text)

    try:
        return step(*args, **kwargs)
    except RowError as error:
        error.argument = renamed(error.argument)
        raise
    except InputError as error:
        raise InputError(renamed(str(error))) from None
