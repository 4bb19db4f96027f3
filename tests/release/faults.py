"""Bad input of every kind: cells, shapes, whole arguments, settings and files."""

from datetime import date
from inspect import signature

import numpy as np

from tests.crossing import calls
from tests.crossing.holders import HOLDERS, Ragged

CELLS = [np.nan, np.inf, -np.inf, -1, -100, 0.5, 1.5, 2, 999, 2**40, 2**63, 1e200, None, "", "odd"]
CELLS += ["B-", "X-t0", b"odd", True, 1j, (1, 2), date(2024, 5, 31)]
WHOLES = [None, 1, 0.5, -1, True, "text", b"text", {}, {"a": 1}, {1, 2}, [], [[]], range(3), int]
KEYWORDS = {
    "y_pred": [[0]],
    "y_score": [[0.5], 0.5],
    "flatten": [True, False, "yes"],
    "class_axis": [0, 1, 5, None],
    "ids": [True, False],
    "by": [1, ["a"]],
    "time": [0, "noon", 1e18],
    "surprise": [1],
}
SETTINGS = {
    "labels": [0, 1, -2, 10**9, 2.5, [], [1, 1], ["a", 1], [0.5, 1], "abc", [None], {"b", "a"}],
    "tags": [[], ["O", "O"], ["O", "X-a"], [1, 2], 3],
    "positive": [None, 0.5, [1], np.nan, "yes"],
    "negative": [1, "no", 0.5],
    "ignore": [np.nan, [1], 0.5, "skip", 1],
    "threshold": [np.nan, 2, -1, "high", [0.5], [0.1, 0.2, 0.3]],
    "scores": ["odds", None, "confidence", "raw", "logit"],
    "top_k": [0, -1, 1.5, (1, 1), "2", 500],
    "max_bins": [0, 1, 2, -1, 2.5, None],
    "curves": [True, "yes"],
    "calibration": [True, None],
    "scheme": ["IOB2", "IOBES", "BILOU", "iob"],
}
RESHAPES = {
    "shorter": lambda values: values[:-1],
    "empty": lambda values: values[:0],
    "one row": lambda values: values[:1],
    "another axis": lambda values: values[..., None],
    "doubled": lambda values: np.stack([values, values], axis=-1),
    "transposed": lambda values: values.T,
    "flat": lambda values: values.ravel(),
    "narrower": lambda values: values[..., 1:],
    "wider": lambda values: np.concatenate([values, values[..., :1]], axis=-1),
    "masked": lambda values: np.ma.masked_where(values == values.flat[-1], values),
    "as text": lambda values: values.astype(str),
    "big-endian": lambda values: values.astype(values.dtype.newbyteorder(">")),
}


def with_cell(values, cell, rng):
    is_number = values.dtype.kind in "biuf" and type(cell) in (int, float) and cell != 2**63
    is_text = values.dtype.kind == "U" and isinstance(cell, str)
    dtype = np.result_type(values, np.array(cell)) if is_number or is_text else object
    values = values.astype(dtype, order="C")
    for _ in range(rng.randint(1, 2)):
        values.reshape(-1)[rng.randrange(values.size)] = cell
    return values


def held(case, values):
    """In the case's container if that can hold them, and else as they are."""
    is_ragged = isinstance(values, Ragged)
    dtype = (values.items if is_ragged else values).dtype
    dtype = "str" if dtype.kind == "U" else dtype.name
    if isinstance(values, np.ma.MaskedArray) or not (is_ragged or values.dtype.isnative):
        return values
    try:
        return HOLDERS[case.container](values, dtype, "contiguous")
    except Exception:  # Each library refuses in its own way.
        return values.lists(dtype) if is_ragged else values


def bad_batch(case, rows, rng):
    """A description, and the keywords of an `update` with one or two faults."""
    columns = {name: each for name, each in calls.columns_for(case, rows).items() if name != "by1"}
    args, batch = calls.arguments(case, rows)
    batch |= zip([name for name in calls.LABEL_ARGUMENTS if name in columns], args, strict=True)
    notes = []
    for _ in range(rng.choice([1, 1, 1, 2])):
        name, sort = (
            rng.choice(list(columns)),
            rng.choice(["cell"] * 6 + ["shape", "shape", "whole", "keyword"]),
        )
        values = columns[name][0]
        is_ragged = isinstance(values, Ragged)
        if sort == "keyword":
            name = rng.choice(list(KEYWORDS))
            batch[name] = fault = rng.choice(KEYWORDS[name])
        elif sort == "whole" or (is_ragged and not len(values.items)):
            batch[name] = fault = rng.choice(WHOLES)
        elif sort == "shape" and is_ragged:
            batch[name], fault = held(case, Ragged(values.items, values.offsets[:-1])), "shorter"
        elif sort == "shape":
            batch[name] = held(case, RESHAPES[fault := rng.choice(list(RESHAPES))](values))
        else:
            cells = with_cell(
                values.items if is_ragged else values, fault := rng.choice(CELLS), rng
            )
            if is_ragged:
                batch[name] = Ragged(cells, values.offsets).lists("object")
            elif case.layout in ("flatten", "class_axis"):
                batch[name] = calls.held(case._replace(container="numpy"), name, cells, cells.dtype)
            else:
                batch[name] = held(case, cells)
        notes.append(f"{name} {sort} {fault!r}")
    return " and ".join(notes), batch


def bad_setting(kind, rng):
    name = rng.choice([name for name in SETTINGS if name in signature(kind).parameters])
    return {name: rng.choice(SETTINGS[name])}


def damage(path, rng):
    """Alters one cell or line of a text file, or cuts any file short."""
    data = path.read_bytes()
    if path.suffix not in (".csv", ".jsonl", ".conll") or not data or rng.random() < 0.15:
        path.write_bytes(data[: len(data) * 2 // 3])
        return
    lines = data.splitlines(keepends=True)
    line = lines[place := rng.randrange(len(lines))]
    digits = [at for at, byte in enumerate(line) if chr(byte).isdigit()] or [0]
    at, junk = (
        rng.choice(digits),
        rng.choice([b"", b"x", b"-7", b"99", b'"', b",", b"\xff", b"NaN"]),
    )
    lines[place] = line[:at] + junk + line[at + 1 :]
    path.write_bytes(b"".join(lines))
