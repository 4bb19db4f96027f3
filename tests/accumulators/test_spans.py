from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval import metrics, scheme

import streameval as se
from streameval.integrations.transformers import compute_metrics
from tests.kinds import KINDS, TAGS, close


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "prefixes"), [(None, "BIES"), ("IOB2", "BI"), ("IOBES", "BIES"), ("BILOU", "BILU")]
)
@settings(max_examples=80)
@given(data=st.data())
def test_any_tag_sequence_agrees_with_seqeval(name, prefixes, data):
    tags = st.sampled_from(
        ["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in ("a", "b-c"))]
    )
    tokens = st.tuples(tags, tags) | tags.map(lambda tag: (tag, tag))
    pairs = [
        *data.draw(st.lists(st.lists(tokens, max_size=8), max_size=5)),
        [(f"{prefixes[-1 if len(prefixes) > 2 else 0]}-a", "O")],
    ]
    true, predicted = ([[pair[side] for pair in sentence] for sentence in pairs] for side in (0, 1))
    acc = se.Spans(scheme=name).update(true, predicted)
    strict = {"mode": "strict", "scheme": getattr(scheme, name)} if name else {}
    for average in ("micro", "macro", "weighted", None):
        for ours, theirs in (
            (acc.precision, metrics.precision_score),
            (acc.recall, metrics.recall_score),
            (acc.f1, metrics.f1_score),
        ):
            assert ours(average) == close(theirs(true, predicted, average=average, **strict))
    assert acc.token_accuracy() == close(metrics.accuracy_score(true, predicted))


@pytest.mark.parametrize("ignore", ["[PAD]", 2])
def test_a_declared_tag_is_ignored_by_name_or_id(ignore):
    acc = se.Spans(["O", "B-a", "[PAD]"], ignore=ignore).update([[1, 2]], [[1, 1]])
    assert acc.update([["B-a", "[PAD]"]], [["B-a", "B-a"]]).f1("micro") == 1


def test_ids_logits_and_the_trainer_agree_with_lists():
    true, predicted = KINDS["spans"].sample(30).values()
    lists = [
        [[TAGS[i] for i in row[kept != -100]] for row, kept in zip(side, true, strict=True)]
        for side in (true, predicted)
    ]
    acc, logits = se.Spans(TAGS, ignore=-100).update(*lists), np.eye(5)[predicted]
    logits[true == -100] = np.nan
    assert (
        acc
        == acc.empty_like().update(true, predicted)
        == acc.empty_like().update(true, y_score=logits)
    )
    assert (
        compute_metrics(se.Spans(TAGS))(SimpleNamespace(label_ids=true, predictions=(logits,)))
        == acc.compute()
    )


@pytest.mark.parametrize(
    ("options", "predicted", "message"),
    [
        ({}, [["O"], ["O", "PER"]], "y_pred, sentence 1: at position 1, 'PER' fits no scheme"),
        (
            {"scheme": "IOB2"},
            [["S-a"], ["O", "O"]],
            "sentence 0: at position 0, 'S-a' fits no tag of IOB2",
        ),
        ({}, [["O"], ["O"]], "sentence 1: at position 1 one sentence ends"),
        ({}, [[0], [0, 0]], "tags="),
        ({}, ["O", "O"], "is not a row"),
    ],
)
def test_bad_tags(options, predicted, message):
    with pytest.raises(se.InputError, match=message):
        se.Spans(**options).update([["O"], ["O", "B-a"]], predicted)


def test_a_mask_of_tokens_is_checked():
    with pytest.raises(se.InputError, match="neither true nor false"):
        se.Spans().update([["O", "O"]], [["O", "O"]], mask=[[1, 0.5]])


def test_bmes_tags():
    true = ["B-ORG", "M-ORG", "E-ORG", "O", "S-PER"]
    assert se.Spans().update([true], [[*true[:-1], "O"]]).f1("micro") == pytest.approx(2 / 3)
