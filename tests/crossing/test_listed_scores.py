"""Scores that are shuffled, and named with score_ids, give the reference's values in any case."""

import numpy as np
import pytest

from tests.crossing import calls, reference, routes
from tests.crossing.options import BATCH_ROWS, MULTILABEL, but, mixtures
from tests.crossing.rows import draw
from tests.crossing.test_crossing import batches_for, seed_of

IDS_ARGUMENTS = {"y_score": "score_ids", "score_a": "score_ids_a", "score_b": "score_ids_b"}
CASES = mixtures(
    30,
    seed=4,
    route="update",
    task=("multiclass", *MULTILABEL),
    scale=but(None, "confidence"),
    labels="declared",
    ranking=but("graded"),  # It takes no lists of scores.
    container=("numpy", "torch"),
)


def as_lists(kwargs, rng):
    """The arguments with each row's scores in a random order, and their ids."""
    axis = kwargs.get("class_axis", -1)
    listed = dict(kwargs)
    for name in IDS_ARGUMENTS.keys() & kwargs.keys():
        scores = kwargs[name]
        ids = rng.random(tuple(scores.shape)).argsort(axis)
        if isinstance(scores, np.ndarray):
            listed[name] = np.take_along_axis(scores, ids, axis)
        else:
            ids = pytest.importorskip("torch").from_numpy(ids)
            listed[name] = scores.gather(axis, ids)
        listed[IDS_ARGUMENTS[name]] = ids
    return listed


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case, request):
    if case.size == "threaded":
        request.getfixturevalue("tiny_chunks")
    rows = draw(case, sum(BATCH_ROWS[case.size]), 5, seed_of(case))
    rng = np.random.default_rng(0)
    acc = calls.template_for(case, rows)
    for batch in batches_for(case, rows):
        args, kwargs = calls.arguments(case, routes.spoiled(case, batch))
        acc.update(*args, **as_lists(kwargs, rng))
    reference.check(acc, case, rows)
