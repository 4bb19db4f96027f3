"""Messages name flags in place of keywords, and leave the user's own text as it is."""

import pytest

from streameval.cli.messages import say
from streameval.errors import brief
from tests.files.tables import refusal


@pytest.mark.parametrize(
    "text",
    [
        brief("a by=x"),
        brief("it's by=x"),
        brief("use Binary"),
        brief(b"a by=x"),
        brief(["id=1", "a 'b' \"c\" time=2"]),
        "by=eu/a.csv",
        "lake/by=eu",
        "by=eu.csv",
        "run-id=7",
        "my time=2024.parquet",
        "recall[by=x]",
        "recall[sorted by=x]",
        "my 'best.csv: " + brief("a by=x"),
    ],
)
def test_the_users_text_is_left_alone(capsys, text):
    say("error", f'{text} needs y_score=, keep=5 or (unknown="miss")')
    expected = f"streameval: error: {text} needs --score, --keep 5 or (--unknown miss)\n"
    assert capsys.readouterr().err == expected


def test_a_file_that_is_named_like_a_keyword(run):
    assert "by=eu" in refusal(run("score by=eu"))
