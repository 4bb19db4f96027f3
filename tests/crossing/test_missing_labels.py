"""A case's rows, given to a PartlyLabelled once with their true labels and once without."""

import pytest

import streameval as se
from streameval.accumulators.base import empty_accumulator, snapshot_of
from streameval.state.spec import Spec
from tests.crossing import calls, reference, routes
from tests.crossing.options import BATCH_ROWS, mixtures
from tests.crossing.rows import draw
from tests.crossing.test_crossing import batches_for, seed_of
from tests.kinds import close

CASES = mixtures(
    30, 11, route="update", task=("binary", "multiclass"), compared=False, jackknife=None
)


def partly_labelled(spec):
    partly = Spec(spec.task).partly_labelled()
    for dimension in reversed(spec.dimensions):
        partly = partly.split_by(dimension)
    return empty_accumulator(partly)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_missing_labels_around_a_case(case, request):
    if case.size == "threaded":
        request.getfixturevalue("tiny_chunks")
    rows = draw(case, sum(BATCH_ROWS[case.size]), 3, seed_of(case))
    acc = partly_labelled(calls.template_for(case, rows).spec)
    unlabelled = acc.empty_like()
    for batch in batches_for(case, rows):
        args, kwargs = calls.arguments(case, routes.spoiled(case, batch))
        acc.update(*args, **kwargs)
        if not case.ignore:  # Only its true label says that a row is to be ignored.
            unlabelled.update(None, *args[1:], **kwargs)
    both = se.from_bytes((acc + unlabelled).to_bytes())
    reference.check(both.labelled, case, rows)
    assert both.rows == acc.rows * (1 if case.ignore else 2)
    assert both.report().labels["recall"] == close(acc.report().labels["recall"])
    if not case.ignore and not case.weights:
        scores = [snapshot_of(each).counts.tables.get("all_scores") for each in (acc, unlabelled)]
        assert scores[0] == scores[1]
