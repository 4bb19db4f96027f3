"""The help opens with examples that work, and describes every flag."""

import json
import shlex
from pathlib import Path

import pytest

from streameval.cli.main import build_parser, main

MAIN = build_parser()
PARSERS = {parser.prog: parser for parser in (MAIN, *MAIN.commands.values())}
EXAMPLES = sorted({line for parser in PARSERS.values() for line in parser.examples.values()})


def write_rows(name, rows, columns):
    columns = columns.split()
    if name.endswith(".jsonl"):
        lines = [json.dumps({column: row[column] for column in columns}) for row in rows]
    else:
        lines = [",".join(columns)]
        lines += [",".join(str(row[column]) for column in columns) for row in rows]
    Path(name).write_text("\n".join(lines) + "\n")


@pytest.fixture
def example_files(run):
    rows = []
    for number in range(200):
        label = number % 2
        prediction = 1 - label if number % 25 == 0 else label
        rows.append(
            {
                "id": number,
                "label": label,
                "prediction": prediction,
                "probability": 0.1 + 0.8 * prediction,
                "old": prediction,
                "new": label,
                "region": ["eu", "us", "asia"][number % 3],
                "age": 18 + number % 50,
                "ts": 1_700_000_000 + 60 * number,
            }
        )
    write_rows("predictions.csv", rows, "label prediction probability region age")
    write_rows("models.csv", rows, "label old new")
    write_rows("old.csv", rows, "id label prediction")
    write_rows("new.csv", [row | {"prediction": row["new"]} for row in rows], "id label prediction")
    write_rows("app.jsonl", rows, "id ts label prediction")
    write_rows("labels.jsonl", rows, "id label")
    for name, part in {"monday": rows[:70], "tuesday": rows[70:150], "total": rows[150:]}.items():
        write_rows(f"{name}.csv", part, "id label probability")
        assert run(f"score {name}.csv --score probability --save {name}.state").status == 0


def printed_on_exit(capsys, words, status):
    with pytest.raises(SystemExit) as stop:
        main(words)
    assert stop.value.code == status
    return "".join(capsys.readouterr())


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_example_runs(example, example_files, capsys):
    _, *words = shlex.split(example)
    if words[0] == "follow":
        words.append("--once")  # Otherwise it would wait for more rows.
    assert main(words) == 0, capsys.readouterr().err


@pytest.mark.parametrize("name", PARSERS)
def test_help_opens_with_usage_and_examples_and_lists_every_flag(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    parser = PARSERS[name]
    text = printed_on_exit(capsys, [*name.split()[1:], "--help"], 0)
    usage, _, first_example, *_ = text.split("\n\n")
    assert usage.startswith(f"usage: {name} ")
    assert "\n" not in usage
    assert first_example.startswith("examples:")
    assert text.count("\n  streameval ") in (2, 3)

    listed = [line.split()[0].rstrip(",") for line in text.splitlines() if line.startswith("  -")]
    flags = [action.option_strings for action in parser._actions if action.option_strings]
    assert sorted(listed) == sorted(names[0] for names in flags)
    common = [parser._option_string_actions[flag].option_strings[0] for flag in parser.common_flags]
    assert listed[: len(common)] == common


@pytest.mark.parametrize("name", PARSERS)
def test_every_flag_is_described_in_a_sentence(name):
    for entries in PARSERS[name].sections().values():
        for flag, description in entries.items():
            assert "None" not in flag
            assert len(description.split()) >= 5, flag
            assert description[0].isupper(), flag
            assert description.endswith("."), flag


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "required: COMMAND"),
        ("score", "required: FILE"),
        ("score a.csv --task regression", "invalid choice"),
        ("score a.csv --colour", "--colour"),
        ("follow a.csv", "required: --state"),
    ],
)
def test_a_usage_error_is_short_and_points_to_the_help(typed, cause, capsys):
    text = printed_on_exit(capsys, typed.split(), 2)
    assert cause in text
    assert "--help" in text
    assert len(text.splitlines()) <= 4
