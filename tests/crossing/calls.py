"""Turning a case and its rows into an accumulator and the arguments of `update`."""

import numpy as np

import streameval as se
from tests.crossing.holders import HOLDERS, Ragged
from tests.crossing.options import BINARY, MULTILABEL, RIVALS, TEXT_TYPES
from tests.crossing.rows import HOUR, TOKENS, ZONE, draw, threshold_of

TOP_K, KEEP = (1, 2), 3
MAX_BINS = {"unbounded": None, "coarse": 8}
TEXT_KEYS = np.array(["north", "east", "south"])
LABEL_ARGUMENTS = ("y_true", "y_pred", "pred_a", "pred_b")


def build(case, rows, classes, seed=0):
    """An empty accumulator, and the args and kwargs of one `update` with that many rows.

    The case's route must be "update". Its size counts only if it is "scalar" and `rows` is 1.
    """
    drawn = draw(case, rows, classes, seed)
    return template_for(case, drawn), *arguments(case, drawn)


def kind_of(case):
    if case.task == "spans":
        return se.Spans
    if case.task in MULTILABEL:
        return se.Multilabel
    return se.Binary if case.task in BINARY else se.Multiclass


def settings_for(case, rows):
    """The constructor's arguments, which are also the command's flags."""
    names, is_declared = rows.names.tolist(), case.labels == "declared"
    settings = {"ignore": rows.ignore, "scores": case.scale}
    if case.task in BINARY:
        settings |= {"positive": names[1], "negative": names[0] if is_declared else None}
    elif is_declared and case.task == "spans":
        settings["tags"] = names
    elif is_declared:
        settings["labels"] = len(names) if case.names == "range" else names
    if case.scale not in (None, "confidence"):
        settings |= {"curves": bool(case.curves), "calibration": case.calibration}
    if case.curves == "pairwise":
        settings["curves"] = "pairwise"
    settings |= {"hinge": case.hinge or None}
    settings |= {"threshold": threshold_of(case, len(names))}
    settings |= {"top_k": TOP_K if case.top_k else None, "ranking": case.ranking or None}
    settings |= {"lower_is_positive": case.lower_is_positive or None}
    settings |= {"risk_coverage": case.risk_coverage or None}
    settings |= {"unknown": "miss" if case.unknown else None}
    bins = {"max_bins": MAX_BINS[case.curves]} if case.curves in MAX_BINS else {}
    return {name: value for name, value in settings.items() if value is not None} | bins


def clock_of(case):
    if case.clock == "local_days":
        return {"every": "day", "keep": KEEP, "timezone": ZONE}
    return {"every": HOUR if case.clock == "steps" else "1h", "keep": KEEP}


def template_for(case, rows):
    acc = kind_of(case)(**settings_for(case, rows))
    acc = se.Comparison(acc) if case.task in RIVALS or case.compared else acc
    acc = se.Jackknife(acc) if case.jackknife else acc
    for wrapper in reversed(case.wrap.split("_")):
        if wrapper != "plain":
            acc = se.Grouped(acc) if wrapper == "grouped" else se.Windowed(acc, **clock_of(case))
    return acc


def key_columns(case, rows):
    if case.keys == "pairs":
        return [rows.group // 2, rows.group % 2]
    return [TEXT_KEYS[rows.group] if case.keys == "text" else 5 - 7 * rows.group]


def label_dtype(case, rows):
    """The case's dtype, or a wider one if there are too many classes for it."""
    if case.task == "indicators" or case.dtype in (*TEXT_TYPES, "bool"):
        return case.dtype
    largest = len(rows.names) if case.task == "spans" else rows.names.max()
    if "float" in case.dtype:
        return case.dtype if largest <= 256 else "float32"
    return case.dtype if largest < np.iinfo(case.dtype).max else "int64"


def spelled(case, rows, places, padded=None):
    """Labels as a caller would have them, with the ignored value where `padded`."""
    as_is = case.task == "indicators" or (case.task == "spans" and case.names == "range")
    if case.task == "sets":
        values, present = np.broadcast_to(rows.names, places.shape), places == 1
        if case.ignore and case.container in ("numpy", "torch"):
            return np.where(present, values, rows.ignore)
        if case.ignore and padded is not None:
            values, present = np.where(present, values, rows.ignore), present | padded
        return Ragged.of(values, present)
    values = places if as_is else rows.names[places]
    if case.unknown:
        values = np.where(places < 0, "?" if case.names == "text" else rows.names.max() + 1, values)
    if case.ignore == "padding" and padded is not None:
        values = np.where(padded, np.array(rows.ignore), values)
    if case.task == "spans" and not as_is and case.container != "numpy":
        return Ragged.of(values, np.arange(TOKENS) < rows.length[:, None])
    return values


def columns_for(case, rows):
    """`{argument: (values, dtype)}`. Further columns of `by` are `by1` and so on."""
    dtype = label_dtype(case, rows)
    true = rows.columns.get("grades", rows.true)
    columns = {"y_true": (spelled(case, rows, true, rows.padded), dtype)}
    if "rival" in rows.columns:
        columns["pred_a"] = spelled(case, rows, rows.pred), dtype
        columns["pred_b"] = spelled(case, rows, rows.rival), dtype
    elif case.given != "scores":
        columns["y_pred"] = spelled(case, rows, rows.pred), dtype
    if "rival_scores" in rows.columns:
        columns["score_a"] = rows.scores, case.score_dtype
        columns["score_b"] = rows.rival_scores, case.score_dtype
    elif case.given != "labels":
        columns["y_score"] = rows.scores, case.score_dtype
    if case.jackknife == "clusters":
        columns["cluster"] = rows.time % 1009 + rows.group, "int64"
    if case.weights:
        columns["sample_weight"] = rows.weights, case.weights
    if "count" in rows.columns:
        columns["count"] = rows.count, "int64"
    if case.mask:
        columns["mask"] = rows.mask, "bool"
    for place, keys in enumerate(key_columns(case, rows) if case.keys else []):
        columns[f"by{place or ''}"] = keys, "str" if case.keys == "text" else "int64"
    if case.clock:
        columns["time"] = rows.time, "int64"
    return columns


def held(case, name, values, dtype):
    if case.layout in ("flatten", "class_axis"):
        width = next(n for n in (64, 4, 3, 2, 1) if len(values) % n == 0)
        values = values.reshape(len(values) // width, width, *values.shape[1:])
        if case.layout == "class_axis" and values.ndim == 3:
            values = np.moveaxis(values, -1, 1)
    is_dense = case.container == "sparse" and name not in LABEL_ARGUMENTS
    column = HOLDERS["numpy" if is_dense else case.container](values, dtype, case.layout)
    # Multiclass takes one row's scores as a vector.
    return column[0] if case.size == "scalar" and len(values) == 1 else column


def arguments(case, rows):
    kwargs = {name: held(case, name, *each) for name, each in columns_for(case, rows).items()}
    if "by1" in kwargs:
        pair = kwargs["by"], kwargs.pop("by1")
        # A tuple of scalars would be one column.
        kwargs["by"] = dict(zip("ab", pair, strict=True)) if case.size == "scalar" else pair
    if case.layout in ("flatten", "class_axis"):
        kwargs["flatten"] = True
    has_class_axis = case.given != "labels" or case.task in MULTILABEL
    if case.layout == "class_axis" and has_class_axis:
        kwargs["class_axis"] = 1
    if case.task == "sets" and case.names != "text":
        kwargs["ids"] = True
    return tuple(kwargs.pop(name) for name in LABEL_ARGUMENTS if name in kwargs), kwargs
