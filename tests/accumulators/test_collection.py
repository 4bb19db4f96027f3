"""Collection, under the laws, with a member of every kind."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import streameval as se
from streameval.accumulators.base import overall_values
from streameval.integrations.torch import all_merge
from tests.kinds import KINDS, every_kind, part

HEAD = {"y_true": ["a/b", "a/b", "c"], "y_pred": ["a/b", "c", "c"]}
SAVED = Path(__file__).parents[1] / "saved" / "v2" / "collections" / "head_and_loss.state"


def small():
    both = se.Collection({"head": se.Multiclass(), "loss": se.Mean()})
    return both.update(head=HEAD, loss={"values": 2.0, "sample_weight": 3})


@every_kind
@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_update_is_all_or_nothing(kind, is_chunked, request):
    if is_chunked:
        request.getfixturevalue("tiny_chunks")
    both, alone = se.Collection({"it": kind.make(), "loss": se.Mean()}), kind.make()
    for seed in range(3):
        batch, before = kind.sample(4 + 20 * seed, seed), both.to_bytes()
        with pytest.raises(se.InputError, match="loss: values"):
            both.update(it=batch, loss={"values": np.nan})
        assert both.to_bytes() == before
        both.update(it=batch, loss={"values": seed})
        assert both["it"] == alone.update(**batch)
    assert both.compute("loss/mean") == {"loss/mean": 1}


@every_kind
def test_sharding_and_saving_cannot_change_the_state(kind):
    batch, values = kind.sample(30), np.linspace(-1, 2, 30)

    def of(rows):
        both = se.Collection({"it": kind.make(), "loss": se.Mean()})
        return both.update(it=part(batch, rows), loss={"values": values[rows]})

    merged = sum(se.from_bytes(of(rows).to_bytes()) for rows in np.split(np.arange(30), [0, 11]))
    assert merged.to_bytes() == of(np.arange(30)).to_bytes()


@pytest.mark.parametrize("bad", [{"lost": {}}, {"loss": 1.0}, {"loss": {"value": 1.0}}])
def test_a_mistaken_call_leaves_no_trace(bad):
    both = small()
    with pytest.raises((se.InputError, TypeError), match=r"los[st]"):
        both.update(head={"y_true": ["new"], "y_pred": ["new"]}, **bad)
    assert both == small()


def test_a_refused_merge_leaves_no_trace():
    both = small()
    for other in (
        se.Collection({"head": small()["head"], "loss": se.Binary()}),
        se.Collection({"head": se.Multiclass()}),
        se.Mean(),
    ):
        with pytest.raises(se.MergeError):
            both.merge(small(), other)
    assert both == small()


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))]
)
def test_a_copy_is_equal_and_independent(duplicate):
    both = small()
    twin = duplicate(both)
    assert twin == both
    assert twin.update(loss={"values": 1}) != both == small()


def test_members_stay_live():
    both = small()
    loss = both["loss"]
    assert both.merge(both).rows == {"head": 6, "loss": loss.rows} == {"head": 6, "loss": 2}
    assert both.reset() == small().empty_like()
    both.load_state_dict(small().state_dict())
    loss.update(6.0)
    assert both.compute("loss/mean") == {"loss/mean": 3}


def test_threads_see_whole_updates():
    both = se.Collection({"a": se.Mean(), "b": se.Mean()})

    def work(names):
        for _ in range(100):
            both.update(**{name: {"values": 1} for name in names})
            assert len(set(both.rows.values())) == 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, ["ab", "ba"] * 2))
    assert both.rows == {"a": 400, "b": 400}


def test_names():
    both, expected = small(), {"head/recall[a/b]": 0.5, "loss/mean": 2}
    assert both.compute(*expected) == overall_values(both, list(expected)) == expected
    assert both.require("head/recall[a/b]>=0.5", "loss/mean<3") == expected
    assert both.interval("head/recall[a/b]") == both["head"].interval("recall[a/b]")
    recalls = {"head/recall[a/b]": 0.5, "head/recall[c]": 1}
    assert both.compute("head/recall[*]") == both.require("head/recall[*]>0") == recalls
    assert overall_values(both, ["head/recall[*]"]) == recalls
    assert both.report().metrics == both.compute()
    for name in ("mean", "loss", "lost/mean"):
        with pytest.raises(se.InputError, match="the members are"):
            both.compute(name)
    grouped = se.Collection({"loss": se.Grouped(se.Mean()).update([1, 3], by=["x", "y"])})
    assert grouped.compute() == {"loss/mean": {"x": 1, "y": 3}}
    assert overall_values(grouped) == {"loss/mean": 2}


@pytest.mark.parametrize(
    "members", [{}, [se.Mean()], {"a/b": se.Mean()}, {"a": 1}, dict.fromkeys("ab", se.Mean())]
)
def test_bad_members_are_refused(members):
    with pytest.raises(se.InputError):
        se.Collection(members)


def test_a_saved_collection_opens():
    assert se.load(SAVED) == small()


def test_expected_rows():
    for expected in (3, {"head": 3, "loss": 1}):
        assert all_merge(small(), expected_rows=expected) == small()
    for expected, message in [(4, "3 in 'head'"), ({"loss": 3}, "1 in 'loss'"), ({"x": 1}, "'x'")]:
        with pytest.raises(se.InputError, match=message):
            all_merge(small(), expected_rows=expected)


def test_the_commands(run):
    small().save("a.state")
    small().save("b.state")
    KINDS["binary"].filled().save("one.state")
    assert run("merge a.state b.state -o sum.state").status == 0
    assert se.load("sum.state") == small() + small()
    assert run("report sum.state --format json").json == (small() + small()).report().to_dict()
    assert run("report sum.state --member loss --format json").json["metrics"] == {"mean": 2}
    failed = run("report a.state --require loss/mean<1 --require head/recall[a/b]>0")
    assert (failed.status, failed.err.count("loss/mean<1")) == (1, 1)
    for words, message in [
        ("report a.state --expect-rows 3", "--member"),
        ("report a.state --member lost", "members are"),
        ("report one.state --member loss", "not a Collection"),
        ("merge a.state one.state -o bad.state", "Collection"),
        ("merge one.state a.state -o bad.state", "Collection"),
    ]:
        refused = run(words)
        assert (refused.status, message in refused.err) == (2, True)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_member_that_is_also_held_elsewhere_stays_one_object(duplicate):
    head = se.Multiclass(2)
    model = duplicate({"head": head, "all": se.Collection({"h": head})})
    model["head"].update([0], [0])
    assert model["all"].rows == {"h": 1}
    assert head.rows == 0
