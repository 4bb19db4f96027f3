"""A condition with two meanings is refused, and never keeps the wrong rows."""

import pytest

from tests.files.tables import lines, refusal, scored

ROWS = {
    "a.csv": lines(
        "label,pred,v,cand,base,region / 1,1,1.10,1,2,eu / 1,0,1.1,3,2,us / 0,0,1.1,3,2,asia"
    )
}


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    ("condition", "rows"),
    [("v=1.10", 1), ("v=1.1", 2), ("v!=1.10", 2), ("v in (1.10, 2)", 1), ("v>=1.1", 3)],
)
def test_versions_are_kept_apart_as_in_groups(run, condition, rows):
    assert scored(run, "a.csv --where", Word(condition), files=ROWS)["rows"] == rows


def test_a_number_that_occurs_only_in_another_spelling_is_refused(run):
    assert "quote the value" in refusal(run("score a.csv --where v=1.100", files=ROWS))


@pytest.mark.parametrize("condition", ["cand<base", "cand!=base", "cand=base", "label!=pred"])
def test_two_columns_are_not_compared_as_a_column_and_a_word(run, condition):
    assert "names the column" in refusal(run("score a.csv --where", condition, files=ROWS))


def test_a_value_may_be_named_like_a_column(run):
    files = {"a.csv": lines("label,pred,split,test / 1,1,test,1 / 1,0,train,1")}
    assert scored(run, "a.csv --where split=test", files=files)["rows"] == 1


@pytest.mark.parametrize(
    ("condition", "remedy", "rows"),
    [("region!=eu,us", "region not in (eu, us)", 1), ("region=eu|us", "region in (eu, us)", 2)],
)
def test_several_values_need_a_list(run, condition, remedy, rows):
    assert remedy in refusal(run("score a.csv --where", condition, files=ROWS))
    assert scored(run, "a.csv --where", Word(remedy))["rows"] == rows


class Word:
    """One argument of the command, though it has spaces."""

    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text
