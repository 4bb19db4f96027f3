"""The table of ordinary first jobs. Whatever kernel variants they use are built with the package.

Jobs use the public API only, so a change to a kernel needs no change here. A tensor, a Series and
an array of one dtype reach the kernels alike, so arrays stand for them all.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import streameval as se
from precompile import rows

SMALL = 1_000
LARGE = 1_200_000
"""This many cells take several threads and chunks, and outgrow an exact curve."""

TASKS: dict[str, tuple[Callable[..., Any], Callable[[int], rows.Columns]]] = {
    "binary": (se.Binary, rows.binary),
    "multiclass": (se.Multiclass, rows.multiclass),
    "multilabel": (se.Multilabel, rows.multilabel),
}
WITH_SCORES = {"scores": "probability", "curves": True, "calibration": True}


def _batch(task: str, size: int, given: str, labels: str = "int64") -> rows.Columns:
    """Return an update's arguments. `given` is "labels", or the dtype of the scores."""
    columns = TASKS[task][1](size)
    true = columns["y_true"].astype(labels)
    if given == "labels":
        return {"y_true": true, "y_pred": columns["y_pred"].astype(labels)}
    return {"y_true": true, "y_score": columns["y_score"].astype(given)}


def _template(task: str, given: str) -> Any:
    return TASKS[task][0](**({} if given == "labels" else WITH_SCORES))


def _ask(accumulator: Any) -> None:
    """Ask what is first asked of any accumulator."""
    repr(accumulator)
    accumulator.report(intervals=True)
    merged = accumulator + se.from_bytes(accumulator.to_bytes())
    merged.report()


def from_arrays(task: str, given: str, labels: str, size: int) -> None:
    batch = _batch(task, size, given, labels)
    for accumulator in (TASKS[task][0](), _template(task, given)):
        _ask(accumulator.update(**batch))
        accumulator.confusion_matrix()
    if given != "labels":
        accumulator.compute("roc_auc" if task == "binary" else "roc_auc_macro", "log_loss")
        accumulator.average_precision(*([] if task == "binary" else ["macro"]))
    if given != "labels" and task == "binary":
        accumulator.roc_curve()
        accumulator.calibration_curve()
        accumulator.best_threshold("f1")


def from_lists(task: str) -> None:
    columns = TASKS[task][1](SMALL)
    for size in (3, SMALL):
        true, predicted, scores = (column[:size] for column in columns.values())
        _ask(TASKS[task][0]().update(true.tolist(), predicted.tolist()))
        _ask(_template(task, "float64").update(true.tolist(), y_score=scores.tolist()))
        make = partial(se.Binary, positive="bee") if task == "binary" else TASKS[task][0]
        _ask(make().update(rows.named(true), rows.named(predicted)))


def with_weights_or_a_mask(task: str, given: str) -> None:
    batch = _batch(task, SMALL, given)
    _ask(_template(task, given).update(**batch, sample_weight=rows.weights(SMALL)))
    _ask(_template(task, given).update(**batch, mask=rows.weights(SMALL) < 0.9))


def in_groups(task: str, given: str, size: int) -> None:
    batch, keys = _batch(task, size, given), rows.groups(size)
    _ask(se.Grouped(_template(task, given)).update(**batch, by=keys))
    if size == SMALL:
        for more in ({}, {"sample_weight": rows.weights(size)}, {"mask": keys > 0}):
            grouped = se.Grouped(_template(task, given))
            grouped.update(**batch, **more, by=rows.named(keys)).report()


def in_other_wrappers(task: str, given: str) -> None:
    batch, template = _batch(task, SMALL, given), _template(task, given)
    keys = rows.named(rows.groups(SMALL))
    _ask(se.Windowed(template, every="6h").update(**batch, time=rows.seconds(SMALL)))
    for clusters in (None, np.arange(SMALL) // 4, keys):
        se.Jackknife(template).update(**batch, cluster=clusters).report()
    se.Sliced(template, over=["kind"]).update(**batch, over={"kind": keys}).weakest()
    true, answers = batch.values()
    names = ("pred_a", "pred_b") if given == "labels" else ("score_a", "score_b")
    models = dict(zip(names, (answers, answers[::-1]), strict=True))
    _ask(se.Comparison(template).update(true, **models))
    by_model = {"y_pred" if given == "labels" else "y_score": models}
    se.Leaderboard(template, names).update(true, **by_model).report()


def partly_labelled(task: str, given: str) -> None:
    batch = _batch(task, SMALL, given)
    true = batch.pop("y_true")
    template = se.PartlyLabelled(_template(task, given))
    for labels in (true, np.where(rows.weights(SMALL) < 0.8, np.nan, true), None):
        _ask(template.empty_like().update(labels, **batch))
        _ask(se.Windowed(template, every="6h").update(labels, **batch, time=rows.seconds(SMALL)))


def with_many_labels(classes: int) -> None:
    true = np.arange(20 * classes) % classes
    _ask(se.Multiclass().update(true, np.where(rows.weights(len(true)) < 0.8, true, true[::-1])))


def of_operating_points(task: str) -> None:
    batch = _batch(task, SMALL, "float64")
    name = "recall_at_fpr_0.01" if task == "binary" else "recall_at_fpr_0.01_macro"
    for more in ({}, {"sample_weight": rows.weights(SMALL)}):
        template = _template(task, "float64")
        se.Grouped(template).update(**batch, **more, by=rows.groups(SMALL)).compute(name)
        template.update(**batch, **more).compute(name)


def of_rankings(task: str, given: str) -> None:
    _ask(TASKS[task][0](top_k=2, ranking=True).update(**_batch(task, SMALL, given)))


def of_top_k_lists(task: str, given: str) -> None:
    batch = _batch(task, SMALL, given)
    scores = batch["y_score"]
    ids = scores.argsort(axis=1)[:, -2:]
    lists = {"y_score": np.take_along_axis(scores, ids, axis=1), "score_ids": ids}
    _ask(TASKS[task][0](scores.shape[1], top_k=2, ranking=True).update(batch["y_true"], **lists))


def in_a_training_loop(classes: int, dtype: str) -> None:
    columns = rows.multiclass(256, classes)
    true, logits = columns["y_true"], np.log(columns["y_score"]).astype(dtype)
    padded = np.where(np.arange(len(true)) % 9, true, -100)
    for options in ({}, {"top_k": 2}, WITH_SCORES | {"scores": "logit"}):
        for ignore, labels in ((None, true), (-100, padded)):
            accumulator = se.Multiclass(classes, ignore=ignore, **options)
            for _ in range(3):
                accumulator.update(labels, y_score=logits).accuracy()
            accumulator.report()
    _ask(se.Multiclass(classes, ignore=-100).update(padded, columns["y_pred"]))
    _ask(se.Binary(scores="logit").update(true % 2, y_score=logits[:, 0]))


def of_spans() -> None:
    true, predicted = rows.spans(SMALL).values()
    tags = rows.TAGS[true].tolist(), rows.TAGS[predicted].tolist()
    _ask(se.Spans().update(*tags))
    _ask(se.Grouped(se.Spans()).update(*tags, by=rows.groups(SMALL)))
    _ask(se.Spans(rows.TAGS.tolist(), ignore=-100).update(true, predicted))


def of_means() -> None:
    values = rows.weights(SMALL)
    for more in ({}, {"sample_weight": values}, {"mask": values < 0.9}):
        _ask(se.Mean().update(values, **more))
        _ask(se.Grouped(se.Mean()).update(values, **more, by=rows.groups(SMALL)))
    _ask(se.Mean().update(0.5, sample_weight=32))


JOBS: dict[str, Callable[[], None]] = {}


def _add(job: Callable[..., None], *arguments: Any) -> None:
    def run() -> None:
        se.set_num_threads(2)  # The variants must not depend on the build machine's cores.
        with warnings.catch_warnings(action="ignore"):
            job(*arguments)

    JOBS[" ".join([job.__name__, *map(str, arguments)])] = run


def _fill_table() -> None:
    for task in TASKS:
        large = LARGE if task == "binary" else LARGE // len(rows.NAMES)
        _add(from_lists, task)
        _add(of_operating_points, task)
        for given in ("labels", "float64", "float32"):
            _add(from_arrays, task, given, "int64", SMALL)
            _add(from_arrays, task, given, "int64", LARGE if given == "labels" else large)
            _add(in_groups, task, given, SMALL)
            _add(with_weights_or_a_mask, task, given)
        for labels in ("bool", "int8", "uint8", "int32", "float32", "float64"):
            if labels != "bool" or task != "multiclass":
                _add(from_arrays, task, "labels", labels, SMALL)
                _add(from_arrays, task, "float32", labels, SMALL)
                _add(from_arrays, task, "float64", labels, SMALL)
    for given in ("labels", "float64"):
        _add(in_groups, "binary", given, LARGE)
        _add(in_other_wrappers, "binary", given)
        _add(partly_labelled, "binary", given)
        _add(partly_labelled, "multiclass", given)
    _add(in_groups, "multiclass", "float32", LARGE // len(rows.NAMES))
    _add(in_other_wrappers, "multiclass", "labels")
    for dtype in ("float64", "float32"):
        _add(of_rankings, "multiclass", dtype)
        _add(of_rankings, "multilabel", dtype)
        _add(of_top_k_lists, "multiclass", dtype)
        _add(of_top_k_lists, "multilabel", dtype)
        _add(in_a_training_loop, 10, dtype)
    _add(in_a_training_loop, 300, "float32")
    _add(with_many_labels, 100)
    _add(with_many_labels, 3000)
    _add(of_spans)
    _add(of_means)

    if all(map(find_spec, ("pyarrow", "rich", "prometheus_client"))):
        from precompile import file_jobs

        for task in file_jobs.COMMANDS:
            for suffix in ("csv", "jsonl", "parquet"):
                _add(file_jobs.from_a_file, task, suffix, SMALL)
                if task in ("binary", "multiclass"):
                    _add(file_jobs.from_a_file, task, suffix, file_jobs.LARGE)
        _add(file_jobs.from_arrow)


_fill_table()
