"""The options that a caller combines, which combinations make sense, and seeded draws of them.

A case has one value of each option. Nothing here needs pytest, so benchmarks can draw cases too.
"""

import random
from collections import namedtuple
from functools import cache
from itertools import combinations

from tests.crossing.files import AS_TEXT, FILES
from tests.crossing.frames import FRAMES
from tests.crossing.holders import HOLDERS

BATCH_ROWS = {
    "with_empty": (0, 30, 0, 18, 0),
    "one": (1,) * 14,
    "scalar": (1,) * 14,
    "small": (8, 36, 20, 4),
    "threaded": (120, 60),
}
TEXT_TYPES = ("str", "object", "category")
FLOAT_TYPES = ("float64", "float32", "float16", "bfloat16")

# The first value of an option is its plainest.
OPTIONS = {
    "task": ("multiclass", "binary", "indicators", "sets", "spans", "rivals", "binary_rivals"),
    "route": ("update", "evaluate", "command"),
    "given": ("labels", "scores", "both"),
    "container": (*HOLDERS, *FILES, *FRAMES),
    "labels": ("declared", "found"),
    "names": ("range", "scattered", "huge", "text"),
    "dtype": ("int64", "int32", "int8", "uint8", "uint64", "bool", *FLOAT_TYPES, *TEXT_TYPES),
    "score_dtype": (None, *FLOAT_TYPES),
    "layout": ("contiguous", "strided", "fortran", "flatten", "class_axis"),
    "size": ("small", *(size for size in BATCH_ROWS if size != "small")),
    "mask": (None, "rows", "tokens"),
    "weights": (None, "float64", "float32", "int64"),
    "ignore": (None, "padding", "label"),
    "scale": (None, "probability", "logit", "raw", "confidence"),
    "threshold": (None, "one", "each"),
    "curves": (None, "default", "unbounded", "coarse", "pairwise"),
    "calibration": (False, True),
    "top_k": (False, True),
    "lower_is_positive": (False, True),
    "risk_coverage": (False, True),
    "ranking": (False, True, "graded"),
    "hinge": (False, True),
    "wrap": ("plain", "grouped", "windowed", "windowed_grouped", "grouped_windowed"),
    "keys": (None, "ints", "text", "pairs"),
    "clock": (None, "seconds", "steps", "local_days"),
    "unknown": (False, True),
    "compared": (False, True),
    "jackknife": (None, "clusters", "rows"),
    "extract": (False, True),
    "one_hot": (False, True),
    "reads": (False, True),
}


ONE_STATE = {"compared": False, "jackknife": None}
"""Not a state for each of two models, or for each bucket."""


class Case(namedtuple("Case", OPTIONS)):
    def __str__(self):
        """Names only the values that are not the plainest."""
        rest = [(o, v) for o, v in self._asdict().items() if v != OPTIONS[o][0] and o != "task"]
        return ",".join([self.task, *(o if v is True else f"{o}={v}" for o, v in rest)])


class But(tuple):
    """Every value of an option but these."""


def but(*values):
    return But(values)


def choices(**options):
    """Each option's allowed values as a set, given one, a tuple of them, or `but(...)`."""
    sets = {o: set(v) if isinstance(v, tuple) else {v} for o, v in options.items()}
    for option, values in sets.items():
        if unknown := values - set(OPTIONS[option]):
            raise ValueError(f"{option} has no value {unknown}")
    return {o: set(OPTIONS[o]) - v if isinstance(options[o], But) else v for o, v in sets.items()}


when = then = choices
BINARY, MULTILABEL = ("binary", "binary_rivals"), ("indicators", "sets")
RIVALS = ("rivals", "binary_rivals")
SINGLE_LABEL = ("multiclass", "binary", *RIVALS)
ANY_AXES = ("numpy", "list", "torch")
NO_SCORE_OPTIONS = then(scale=None, threshold=None, curves=None, calibration=False, top_k=False)

RULES = [
    # Scores.
    (when(given="labels"), NO_SCORE_OPTIONS | then(score_dtype=None)),
    (when(given=but("labels")), then(score_dtype=but(None))),
    (when(given=but("labels"), task=but("spans")), then(scale=but(None))),
    (when(task=RIVALS), then(given="labels")),
    (when(task="spans"), NO_SCORE_OPTIONS | then(given=but("both"))),
    (when(task="binary"), then(top_k=False, threshold=but("each"))),
    (when(ranking=True), then(task=("multiclass", *MULTILABEL), scale=but(None, "confidence"))),
    (when(lower_is_positive=True), then(task="binary", scale=but(None))),
    (when(risk_coverage=True), then(task="multiclass", scale=but(None))),
    (when(ranking="graded"), then(task=MULTILABEL, scale=but(None))),
    (when(curves="pairwise"), then(task="multiclass")),
    (when(hinge=True), then(task="multiclass", scale=("logit", "raw"))),
    (when(task="multiclass"), then(threshold=None)),
    (when(threshold="each"), then(labels="declared")),
    (when(scale="raw"), then(calibration=False)),
    (when(scale="confidence"), then(task="multiclass", given="both", calibration=False)),
    (when(scale="confidence"), then(curves=None, top_k=False, layout=but("class_axis"))),
    # Labels. Undeclared columns stand for 0..K-1, and indicator cells are numbers under any names.
    (when(labels="found", task="indicators"), then(names="range")),
    (when(labels="found", task=but("binary"), scale=but(None, "confidence")), then(names="range")),
    (when(names="text", task=but("indicators")), then(dtype=TEXT_TYPES)),
    (when(dtype=TEXT_TYPES), then(names="text", task=but("indicators"))),
    (when(names="huge", task=but("indicators")), then(dtype="int64")),
    (when(dtype="bool"), then(task=(*BINARY, "indicators"), ignore=None)),
    (when(dtype="bool", task=BINARY), then(names="range")),
    (when(dtype="category"), then(task=SINGLE_LABEL)),
    (when(dtype="category"), then(container=("pandas", "polars", "arrow", "parquet", "ipc"))),
    (when(ignore="label"), then(task=("multiclass", "rivals"))),
    # Spans.
    (when(task="spans"), then(names=("range", "text"), layout=but("flatten", "class_axis"))),
    (when(task="spans"), then(dtype=but(*FLOAT_TYPES))),
    (when(task="spans", labels="found"), then(names="text", given="labels")),
    (when(task="spans", given="scores"), then(container=ANY_AXES)),
    (when(mask="tokens"), then(task="spans", container=("numpy", "torch"))),
    # Containers. A tensor can hold label sets only as padded ids.
    (when(dtype="bfloat16"), then(container="torch")),
    (when(score_dtype="bfloat16"), then(container="torch")),
    (when(container="torch"), then(dtype=but(*TEXT_TYPES), keys=but("text"))),
    (when(container="torch", task="sets"), then(ignore="padding")),
    (when(container="sparse"), then(task="indicators", dtype=but("float16"))),
    (when(layout=("flatten", "class_axis")), then(container=ANY_AXES, task=but("sets"))),
    (when(layout="class_axis"), then(task=("multiclass", "indicators"))),
    (when(layout="class_axis", task="multiclass"), then(given=but("labels"))),
    (when(layout="fortran", given="labels"), then(task=("indicators", "spans"))),
    (when(layout="fortran"), then(task=but("binary"), scale=but("confidence"))),
    (when(container="list"), then(layout=but("strided", "fortran"))),
    (when(size="scalar"), then(task=SINGLE_LABEL, container=ANY_AXES, layout="contiguous")),
    # The rivals are tasks of their own, with labels only. Any other can be compared too.
    (when(compared=True), then(task=but(*RIVALS), container=but("npy", "conll"))),
    (when(jackknife="clusters"), then(container=but("npy", "conll"))),
    # Slices.
    (when(wrap=("plain", "windowed")), then(keys=None)),
    (when(wrap=but("plain", "windowed")), then(keys=but(None))),
    (when(wrap=("plain", "grouped")), then(clock=None)),
    (when(wrap=but("plain", "grouped")), then(clock=but(None))),
    # Files. A mask is `where`, "fortran" a column per label, and "contiguous" a column of lists.
    (when(route="update"), then(container=tuple(HOLDERS))),
    (when(route=but("update")), then(container=(*FILES, *FRAMES), reads=False)),
    (when(container=tuple(FRAMES)), then(route="evaluate")),
    (when(route="update"), then(extract=False, one_hot=False)),
    (when(unknown=True), then(task=SINGLE_LABEL, given="labels", labels="declared")),
    (when(unknown=True), then(dtype=but("bool"))),
    (when(extract=True), then(task=SINGLE_LABEL, given="labels", container=but("npy"))),
    (when(one_hot=True), then(task=SINGLE_LABEL, labels="declared", ignore=None)),
    (when(one_hot=True), then(container=but("npy"))),
    (when(route=but("update")), then(layout=("contiguous", "fortran"))),
    (when(route=but("update"), task="spans"), then(layout="contiguous")),
    (when(route="command"), then(wrap=but("grouped_windowed"))),
    (when(route="command", given="both"), then(threshold=None)),  # It would have no effect.
    (when(container=AS_TEXT), then(task=but("spans"))),
    (when(container="xlsx"), then(names=but("huge"), score_dtype=(None, "float64"))),
    (when(container="delta"), then(dtype=("int64", "int32", "bool", "float64", "str"))),
    (when(container="delta"), then(score_dtype=but("float16"))),
    (when(container=("npy", "conll")), then(wrap="plain", weights=None, given=but("both"))),
    (when(container=("npy", "conll")), then(mask=None)),
    (when(container="npy"), then(task=("multiclass", "binary", "indicators"))),
    (when(container="npy"), then(dtype=but(*TEXT_TYPES, *FLOAT_TYPES))),
    (when(container="conll"), then(task="spans", names="text", size=but("with_empty"))),
]


def is_valid(case):
    values = case._asdict()
    return all(
        all(values[o] in allowed for o, allowed in needs.items())
        for conditions, needs in RULES
        if all(values[o] in allowed for o, allowed in conditions.items())
    )


def narrowed(left):
    """The values left to each option, less those that a rule forbids. None if one has none."""
    left, before = dict(left), None
    while left != before:
        before = dict(left)
        for conditions, needs in RULES:
            unsure = [o for o, values in conditions.items() if not left[o] <= values]
            if not unsure:
                left |= {o: left[o] & values for o, values in needs.items()}
            elif len(unsure) == 1 and any(left[o].isdisjoint(v) for o, v in needs.items()):
                left[unsure[0]] = left[unsure[0]] - conditions[unsure[0]]
        if not all(left.values()):
            return None
    return left


def completed(left, rng, merit=lambda left, option, value: 0):
    """A valid case within `left`, trying the values of most merit first. None if there is none."""
    if (left := narrowed(left)) is None:
        return None
    option = next((o for o in OPTIONS if len(left[o]) > 1), None)
    if option is None:
        return Case(*(next(iter(left[o])) for o in OPTIONS))
    values = [value for value in OPTIONS[option] if value in left[option]]
    for value in sorted(values, key=lambda value: (-merit(left, option, value), rng.random())):
        if case := completed(left | {option: {value}}, rng, merit):
            return case
    return None


def within(**fixed):
    return choices(**OPTIONS) | choices(**fixed)


def mixtures(count, seed=0, **fixed):
    """Random valid cases. `fixed` limits options, as in `route="update", task=but("spans")`."""
    rng = random.Random(seed)
    cases = [completed(within(**fixed), rng) for _ in range(count)]
    if None in cases:
        raise ValueError(f"no valid case has {fixed}")
    return cases


def all_pairs():
    return [
        ((a, x), (b, y))
        for a, b in combinations(OPTIONS, 2)
        for x in OPTIONS[a]
        for y in OPTIONS[b]
    ]


def pairs_in(case):
    return combinations(case._asdict().items(), 2)


@cache
def cover(seed=0):
    """Few cases, which between them have every pair of values that can go together."""
    rng, pairs, cases = random.Random(seed), all_pairs(), []
    rng.shuffle(pairs)
    wanted = set(map(frozenset, pairs))

    def new_pairs(left, option, value):
        settled = [(o, *values) for o, values in left.items() if len(values) == 1]
        return sum(frozenset([each, (option, value)]) in wanted for each in settled)

    for pair in pairs:
        if frozenset(pair) in wanted and (case := completed(within(**dict(pair)), rng, new_pairs)):
            cases.append(case)
            wanted -= set(map(frozenset, pairs_in(case)))
    return cases
