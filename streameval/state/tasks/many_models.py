"""Many models' predictions or scores for the same rows."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from streameval.errors import InputError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.labels import Labels
from streameval.inputs.model_batches import (
    MODEL_ARGUMENTS,
    ModelBatches,
    columns_by_model,
    naming_errors,
)
from streameval.inputs.row_order import check_row_order
from streameval.inputs.vocabulary import Vocabulary
from streameval.state.counting.task import Task, WritableLedger
from streameval.state.tables.buffer import Form, Layout
from streameval.state.tasks.paired import OPTION_DEFAULTS


class ManyModelsTask(Task):
    """The task of a leaderboard. It reads a batch for each model, and the template does the rest.

    `write` and `audit` take one model's batch, since `ModelLedger` goes through them in turn.
    """

    def __init__(self, model: Task, names: Sequence[str]) -> None:
        super().__init__(model.declared, model.ignore, [])
        self.tallies = model.tallies
        self.ids = model.ids
        self._model = model
        self._names = names
        self._arguments = set(inspect.signature(model.read).parameters)

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        return self._model.axis(undo, columns)

    def layout(self, form: Form) -> Layout:
        return self._model.layout(form)

    def write(self, ledger: WritableLedger, batch: Batch, chunk: Chunk, rows: int) -> int:
        return self._model.write(ledger, batch, chunk, rows)

    def audit(self, ledger: WritableLedger, audit: Audit) -> None:
        self._model.audit(ledger, audit)

    def read(
        self, y_true: Any, y_pred: Any = None, *, cluster: Any = None, **arguments: Any
    ) -> Batch:
        """Return the arguments of `update` as a batch, having checked only their shapes.

        A model's column is in a mapping such as `y_pred`, or has a keyword like "y_pred[tiny]".
        """
        given, shared = self._split({"y_pred": y_pred, **arguments})
        if "y_pred" not in given and "y_score" not in given:
            raise InputError(
                "update needs each model's predicted labels in y_pred, or its scores in y_score="
            )
        columns = {name: columns_by_model(name, each, self._names) for name, each in given.items()}
        by_model = {}
        for model in self._names:
            own = {name: each[model] for name, each in columns.items()}
            by_model[model] = naming_errors(model, self._model.read, y_true, **own, **shared)
        batch = ModelBatches(by_model)
        if cluster is not None:
            check_row_order(y_true, cluster=cluster)
            batch.add("cluster", cluster, stretch=True)
        return batch

    def _split(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the arguments that have a column for each model, and those that all share."""
        mappings: dict[str, Any] = {}
        from_keywords: dict[str, dict[str, Any]] = {}
        shared = {}
        for keyword, value in arguments.items():
            if value is None or (keyword in OPTION_DEFAULTS and value == OPTION_DEFAULTS[keyword]):
                continue
            name, bracket, model = keyword.partition("[")
            if name not in self._arguments or (bracket and name not in MODEL_ARGUMENTS):
                if name in OPTION_DEFAULTS or name in MODEL_ARGUMENTS:
                    raise InputError(f"{name}= does not apply to this template")
                raise TypeError(
                    f"Leaderboard.update() got an unexpected keyword argument {keyword!r}"
                )
            if bracket:
                from_keywords.setdefault(name, {})[model.removesuffix("]")] = value
            elif name in MODEL_ARGUMENTS:
                mappings[name] = value
            else:
                shared[name] = value
        for name in mappings.keys() & from_keywords.keys():
            raise InputError(f"{name} is given both as a mapping and model by model; use one")
        return mappings | from_keywords, shared
