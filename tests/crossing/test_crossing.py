"""Every route gives the same state, whatever options meet on the way."""

import random
import zlib

import numpy as np
import pytest

import streameval as se
from streameval.accumulators.base import snapshot_of
from tests.crossing import calls, options, reference, routes
from tests.crossing.options import BATCH_ROWS, OPTIONS, but, cover, mixtures
from tests.crossing.rows import draw

CLASSES = (2, 3, 3, 5, 5, 5, 18, 140)
MIXTURES = mixtures(60, seed=1, route="update") + mixtures(30, seed=2)


def seed_of(case):
    return zlib.crc32(str(case).encode())


def batches_for(case, rows):
    if case.task in ("sets", "spans") and case.wrap != "plain":  # See the next test.
        rows.weights[rows.weights == 0] = 1
    return routes.batches_of(case, rows)


@pytest.mark.parametrize("kind", [se.Multilabel, se.Spans])
def test_a_label_found_only_in_rows_of_no_weight_is_the_totals_and_no_groups(kind):
    tags, weights = [["B-a"], ["B-b"]], {"sample_weight": [1, 0]}
    grouped = se.Grouped(kind()).update(tags, tags, by=[0, 0], **weights)
    assert grouped.total() == kind().update(tags, tags, **weights)
    assert (len(grouped.total().labels), len(grouped[0].labels)) == (2, 1)


@pytest.mark.parametrize(
    ("acc", "shape", "more"),
    [(se.Multilabel(3), (0, 4, 3), {"flatten": True}), (se.Spans(["O", "B-a"]), (0, 4), {})],
    ids=["multilabel", "spans"],
)
def test_an_empty_batch_of_tokens_may_have_a_mask(acc, shape, more):
    empty = np.zeros(shape, int)
    assert acc.update(empty, empty, mask=np.ones((0, 4), bool), **more).rows == 0


def updated(case, batches, rows):
    acc, done = calls.template_for(case, rows), 0
    for place, batch in enumerate(batches):
        args, kwargs = calls.arguments(case, routes.spoiled(case, batch))
        assert acc.update(*args, **kwargs) is acc
        done += len(batch)
        if case.reads and place == 1:
            reference.check(acc, case, rows[:done])
        elif case.reads:
            (acc.compute, acc.to_bytes)[place % 2]()
    return acc


@pytest.mark.parametrize("case", dict.fromkeys([*cover(), *MIXTURES]), ids=str)
def test_case(case, request, tmp_path):
    if case.size == "threaded":
        request.getfixturevalue("tiny_chunks")
    seed = seed_of(case)
    rows = draw(case, sum(BATCH_ROWS[case.size]), CLASSES[seed % len(CLASSES)], seed)
    batches = batches_for(case, rows)
    if case.route == "update":
        acc = updated(case, batches, rows)
    else:
        acc = getattr(routes, f"by_{case.route}")(case, rows, tmp_path)
    reference.check(acc, case, rows)
    assert se.from_bytes(acc.to_bytes()) == acc


@pytest.mark.parametrize(
    "case",
    mixtures(60, 3, route="update", weights=None, compared=False, task=but(*options.RIVALS)),
    ids=str,
)
def test_a_slice_search_around_a_case(case, request):
    if case.size == "threaded":
        request.getfixturevalue("tiny_chunks")
    rows = draw(case, sum(BATCH_ROWS[case.size]), 3, seed_of(case))
    acc, sizes = se.Sliced(calls.template_for(case, rows), "batch"), []
    for place, batch in enumerate(batches_for(case, rows)):
        args, kwargs = calls.arguments(case, routes.spoiled(case, batch))
        before = acc.rows
        sizes.append(acc.update(*args, **kwargs, over={"batch": place}).rows - before)
    reference.check(acc.total(), case, rows)
    assert se.from_bytes(acc.to_bytes()) == acc
    table = acc.spec.slices.tally.of_pair(snapshot_of(acc).counts["levels"], 0, 0)
    assert list(np.bincount(table.keys[:, 2], table.values[:, 0])) == list(filter(None, sizes))


@pytest.mark.parametrize("case", mixtures(30, 7, container=but("npy", "conll")), ids=str)
def test_counts_around_a_case(case, request, tmp_path, monkeypatch):
    if case.size == "threaded":
        request.getfixturevalue("tiny_chunks")
    seed = seed_of(case)
    if seed % 4:
        monkeypatch.setattr("streameval.state.counting.repeats._FEW_ROWS", 0)
    rows = draw(case, sum(BATCH_ROWS[case.size]), 3, seed)
    rows.columns["count"] = np.random.default_rng(seed).choice([0, 1, 2, 5], len(rows))
    batches = batches_for(case, rows)
    if case.route == "update":
        acc = updated(case._replace(reads=False), batches, rows)
    else:
        acc = getattr(routes, f"by_{case.route}")(case, rows, tmp_path)
    reference.check(acc, case, rows[np.arange(len(rows)).repeat(rows.count)])
    assert se.from_bytes(acc.to_bytes()) == acc


@pytest.mark.parametrize(
    "case",
    mixtures(
        40,
        7,
        route="update",
        wrap="plain",
        jackknife=but(None),
        compared=False,
        task=but(*options.RIVALS),
    ),
    ids=str,
)
def test_a_leaderboard_of_a_case(case, request):
    if case.size == "threaded":
        request.getfixturevalue("tiny_chunks")
    rows = draw(case, sum(BATCH_ROWS[case.size]), 3, seed_of(case))
    board = se.Leaderboard(calls.template_for(case, rows), ["one", "twin"])
    for batch in batches_for(case, rows):
        (true, *predicted), kwargs = calls.arguments(case, routes.spoiled(case, batch))
        if "y_score" in kwargs:
            kwargs["y_score"] = dict.fromkeys(board.models, kwargs["y_score"])
        board.update(true, *[dict.fromkeys(board.models, each) for each in predicted], **kwargs)
    reference.check(board["twin"], case, rows)
    assert board["one"] == board["twin"]
    assert se.from_bytes(board.to_bytes()) == board


LOGS = {"container": ("csv", "jsonl"), "compared": False, "task": but(*options.RIVALS)}
ORDERED = but("npy", "conll", "delta")
"""Those that have ids, and keep their rows' order."""
LATE = [(c, False) for c in mixtures(50, 4, route="command", container=ORDERED)]
LATE += [(c, "command") for c in mixtures(50, 5, route="command", **LOGS)]
LATE += [(c, "python") for c in mixtures(30, 6, route="evaluate", **LOGS)]


@pytest.mark.parametrize(("case", "follows"), LATE, ids=str)
def test_late_and_corrected_labels_around_a_case(case, follows, tmp_path):
    rows = draw(case, sum(BATCH_ROWS[case.size]), 3, seed_of(case))
    batches_for(case, rows)
    reference.check(routes.with_late_labels(case, rows, tmp_path, follows), case, rows)


@pytest.mark.parametrize(
    "fixed",
    [
        {"task": "multiclass", "given": "labels", "container": "numpy", "wrap": "plain"},
        {"task": "multiclass", "given": "labels", "names": "text", "container": "arrow"},
        {"task": "multiclass", "layout": "class_axis", "top_k": True, "wrap": "plain"},
        {"task": "binary", "curves": "default", "container": "polars", "wrap": "grouped"},
        {"task": "indicators", "given": "scores", "container": "torch", "wrap": "windowed"},
        {"task": "rivals", "container": "pandas", "dtype": "int32", "wrap": "plain"},
    ],
    ids=lambda fixed: "-".join(map(str, fixed.values())),
)
def test_a_batch_large_enough_for_threads(fixed, request):
    plain = {"route": "update", "size": "small", "reads": False, "curves": None}
    (case,) = mixtures(1, **plain | {"wrap": but("grouped_windowed", "windowed_grouped")} | fixed)
    rows = draw(case, 64 * (17_000 if case.task != "indicators" else 4_200), 4)
    se.set_num_threads(2)
    request.addfinalizer(lambda: se.set_num_threads(None))
    reference.check(updated(case, [rows[:64], rows[64:-64], rows[-64:]], rows), case, rows)


def test_the_cover_has_every_valid_pair():
    assert all(map(options.is_valid, [*cover(), *MIXTURES]))
    covered = {pair for case in cover() for pair in options.pairs_in(case)}
    assert {each for pair in covered for each in pair} == {
        (option, value) for option, values in OPTIONS.items() for value in values
    }
    for pair in set(options.all_pairs()) - covered:
        assert options.completed(options.within(**dict(pair)), random.Random(0)) is None, pair
    # That search shares its pruning with the cover's, so also try single steps, without it.
    for case in cover():
        for option, values in OPTIONS.items():
            for value in values:
                if options.is_valid(near := case._replace(**{option: value})):
                    assert covered.issuperset(options.pairs_in(near)), near


def test_a_built_call_counts_its_rows():
    for case in mixtures(20, route="update", mask=None, ignore=None):
        template, args, kwargs = calls.build(case, 128, 300)
        assert (template.rows, template.update(*args, **kwargs).rows) == (0, 128)
