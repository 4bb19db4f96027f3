"""The comparison with a release sees what it is there to see. This needs no history."""

import pytest

import streameval as se
from tests.release.compare import differences
from tests.release.scenarios import PLAYS, played


def saved(predicted, **more):
    return se.Multiclass().update([0, 1], predicted, **more).to_bytes()


@pytest.mark.parametrize("seed", range(len(PLAYS)))
def test_a_scenario_plays_the_same_twice(seed):
    (_, first), (_, second) = played(seed), played(seed)
    assert len(first) > 3
    assert list(differences(first, second, 0)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [(1, 1.0), (0.5, 0.500001), (0.0, float("nan")), ([1], [1, 2]), ({}, {"a": 1}), ("a", "a\n")],
)
def test_values_that_differ(old, new):
    (line,) = differences({"step": old}, {"step": new}, 1e-9)
    assert "step" in line


def test_saved_states_differ_by_table_and_not_by_rounding():
    assert "pairs.keys" in "".join(differences(saved([0, 1]), saved([1, 1]), 1e-9))
    states = [saved([0, 1], sample_weight=weight) for weight in (0.3, 0.1 + 0.2)]
    assert [len(list(differences(*states, tolerance))) for tolerance in (1e-9, 0)] == [0, 2]
