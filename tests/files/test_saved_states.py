"""A sum of saved states is refused where one run on all their files would be."""

import pytest

import streameval as se
from tests.files.tables import lines, refusal


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [("1,1 / 0,1", "NA,NA / NA,NA", "'NA'"), ("cat,cat", "Cat,Cat", "differ only in case")],
)
def test_shards_whose_labels_are_wrong_only_together(run, first, second, cause):
    for name, rows in (("a", first), ("b", second)):
        files = {f"{name}.csv": lines(f"label,pred / {rows}")}
        assert run(f"score {name}.csv --save {name}", files=files).status == 0
    for command in ("score a.csv b.csv", "report a b", "merge a b -o both"):
        assert cause in refusal(run(command))


def test_a_state_that_has_such_labels_by_itself_still_opens(run):
    se.Multiclass().update(["1", "NA", "0"], ["1", "NA", "1"]).save("old")
    se.Multiclass().update(["1"], ["1"]).save("new")
    assert run("report old --format json").json["rows"] == 3
    assert run("report old new --format json").json["rows"] == 4
