"""Made-up rows for a case, as plain NumPy. Labels are their places in `Rows.names`."""

from dataclasses import dataclass, replace

import numpy as np

from tests.crossing.holders import rounded
from tests.crossing.options import BINARY, MULTILABEL, RIVALS

TOKENS, HOUR, EPOCH = 6, 3600, 1_717_200_000
MOST_PAIRED_CLASSES = 100
ZONE, BEFORE_ITS_LONG_DAY = "Europe/Berlin", 1_729_807_200


@dataclass(frozen=True)
class Rows:
    names: np.ndarray
    """The labels, or the tags of spans, in the order of the score columns."""
    ignore: object
    columns: dict
    """A value a row: true, padded, mask, weights, group, time; any of pred, rival and scores."""

    def __getattr__(self, name):
        try:
            return vars(self)["columns"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __getitem__(self, rows):
        return replace(self, columns={name: each[rows] for name, each in self.columns.items()})

    def __len__(self):
        return len(self.true)


def names_of(case, classes):
    if case.task == "spans":
        return np.array(["O", *(f"{p}-t{i}" for i in range(max(classes // 2, 1)) for p in "BI")])
    if case.curves == "pairwise":
        classes = min(classes, MOST_PAIRED_CLASSES)
    places = np.arange(2 if case.task in BINARY else classes)
    unsorted = np.roll(places[::-1], 2)
    return {
        "range": places,
        "scattered": 3 * unsorted + 2,
        "huge": (unsorted - 1) * (2**53 + 1) // len(places),
        "text": np.array([f"{('owl', 'cat', '鲸')[i % 3]}{i}" for i in unsorted]),
    }[case.names]


def ignored_value(case, names):
    if case.ignore == "padding":
        if case.dtype.startswith("uint"):
            are_cells = case.task in ("indicators", "spans")
            return 255 if are_cells else max(255, names.max().item() + 1)
        return "skip" if case.names == "text" and case.task != "indicators" else -100
    return names[1].item() if case.ignore else None


def threshold_of(case, classes):
    """Some scores lie on these, or next to them in a narrower type."""
    each = [(0.25, 0.3, 0.7)[i % 3] for i in range(classes)]
    return {None: None, "one": 0.3, "each": each}[case.threshold]


def scores_for(case, rng, true, classes):
    if case.scale == "confidence":
        return rng.random(len(true))
    per_class = case.task in ("multiclass", "spans")
    hits = true[..., None] == np.arange(classes) if per_class else true
    shares = 0.3 * hits + 0.7 * rng.random(hits.shape)
    if per_class and case.scale == "probability":
        return shares / shares.sum(axis=-1, keepdims=True)
    scores = shares if case.scale == "probability" else 6 * shares - 3
    # Ties, within rows and between them, and scores on a threshold.
    return np.where(rng.random(hits.shape) < 0.2, scores.round(1), scores)


def draw(case, count, classes, seed=0):
    rng, names = np.random.default_rng(seed), names_of(case, classes)
    classes, is_multilabel = len(names), case.task in MULTILABEL
    shape = (count, classes) if is_multilabel else (count, TOKENS)[: 1 + (case.task == "spans")]

    def guesses():
        if is_multilabel:
            return (rng.random(shape) < min(0.35, 3 / classes)).astype(np.int8)
        return rng.integers(0, classes, shape)

    true = guesses()
    columns = {
        "true": true,
        "padded": rng.random(shape) < 0.2 * (case.ignore == "padding"),
        "mask": rng.random(shape if case.mask == "tokens" else count) >= 0.2 * bool(case.mask),
        "weights": np.ones(count),
        "group": rng.integers(0, 3, count),
        "time": EPOCH + rng.integers(0, 10, count) * HOUR // 2,
    }
    if case.clock == "local_days":  # Half an hour from midnight, on either side.
        hours = 24 * rng.integers(0, 5, count) + rng.choice([-0.5, 0.5, 1.5], count)
        columns["time"] = BEFORE_ITS_LONG_DAY + (hours * HOUR).astype(np.int64)
    if case.weights:
        choices = [0, 1, 2, 5] if case.weights == "int64" else [0, 0.1, 1, 3.7]
        columns["weights"] = rounded(rng.choice(choices, count), case.weights)
    has_rival = case.task in RIVALS or (case.compared and case.given != "scores")
    for name, wanted in (("pred", case.given != "scores"), ("rival", has_rival)):
        if wanted:
            columns[name] = np.where(rng.random(shape) < 0.7, true, guesses())
            if case.unknown:
                columns[name][rng.random(shape) < 0.2] = -1
    if case.given != "labels":
        columns["scores"] = rounded(scores_for(case, rng, true, classes), case.score_dtype)
    if case.given != "labels" and case.compared:
        columns["rival_scores"] = rounded(scores_for(case, rng, true, classes), case.score_dtype)
    if case.ranking == "graded":  # A label in a set, or a True, has the grade 1.
        takes_grades = case.task == "indicators" and case.dtype != "bool"
        columns["grades"] = true * rng.integers(1, 5 if takes_grades else 2, shape)
    if case.task == "spans":
        # Only lists of tags can differ in length.
        is_ragged = case.names == "text" and case.given == "labels" and case.container != "numpy"
        columns["length"] = rng.integers(1 if is_ragged else TOKENS, TOKENS + 1, count)
    return Rows(names, ignored_value(case, names), columns)
