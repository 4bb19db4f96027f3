"""A settings file gives what the same flags give, and its mistakes are named."""

import json
from pathlib import Path

import pytest

from streameval.cli.main import build_parser

ROWS = "label,pred,p,g\n1,1,0.9,a\n1,-1,0.4,a\n-1,-1,0.2,b\n-1,1,0.6,b\n1,1,0.7,b\n"
COMMANDS = build_parser().commands


def parsed(*words):
    arguments = vars(build_parser().parse_args(words))
    arguments["given"].discard("config")
    about_the_source = {"config", "config_words", "_given"}
    return {name: arguments[name] for name in arguments.keys() - about_the_source}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_of_every_command_is_a_key(command, tmp_path):
    words = [command]
    lines = []
    for action in sorted(COMMANDS[command]._actions, key=lambda each: bool(each.option_strings)):
        if action.dest in ("help", "config", "cost"):
            continue
        value = next(iter(action.choices or ["7"]))
        flag = next((name for name in action.option_strings if name.startswith("--")), None)
        count = action.nargs if isinstance(action.nargs, int) else 1
        words += [flag] * bool(flag) + [value] * count
        in_file = {0: True, 1: value}.get(count, [value] * count)
        key = flag[2:].replace("-", "_") if flag else "files"
        lines.append(f"{key} = {json.dumps(in_file)}")
    (tmp_path / "c.toml").write_text("\n".join(lines))
    assert parsed(command, "--config", str(tmp_path / "c.toml")) == parsed(*words)


@pytest.mark.parametrize(
    ("command", "text", "flags"),
    [
        ("score", 'positive = 1\nnegative = "-1"', "--positive 1 --negative=-1"),
        ("score", "positive = true\ntitle = 1.10", "--positive true --title 1.10"),
        ("score", 'by = ["-x"]\ntitle = "--"', None),
        ("score", "top-k = [1, 5]\ncurves = false", "--top-k 1 5 --no-curves"),
        ("score", "no-curves = false\nintervals = false\nrequire = []", "--curves"),
        ("score", "gains = true\nexpect_rows = 1_000", "--gains --expect-rows 1000"),
        ("score", 'columns = [["a", "b"], ["c"]]', "--columns a b --columns c"),
        ("score", 'metric = ["a", "b"]', "--metric a --metric b"),
        ("score", r"truth = 'data\new.csv'", r"--truth data\new.csv"),
        ("report", "by = []", "--by"),
        (
            "follow",
            'state = "s"\nreset-reference = 2024-03-01',
            "--state s --reset-reference 2024-03-01",
        ),
    ],
)
def test_values_as_people_type_them(run, command, text, flags):
    Path("c.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    from_file = parsed(command, "f", "--config", "c.toml")
    if flags is None:
        assert (from_file["by"], from_file["title"]) == (["-x"], "--")
    else:
        assert from_file == parsed(command, "f", *flags.split())


def test_flags_override_the_file_and_a_dropped_gate_is_named(run):
    text = """files = ["absent.csv"]\ntask = "binary"\nformat = "json"\npositive = 1
        require = ["recall>=0.9", "accuracy>=0.5"]"""
    files = {"c.toml": text, "rows.csv": ROWS}
    failed = run("score rows.csv --config c.toml", files=files)
    assert failed.status == 1
    assert json.loads(failed.out)["verdict"] == "failed"
    passed = run("score rows.csv --config c.toml --format table --require accuracy>=0.5")
    assert passed.status == 0
    assert "Passed: 1 gate" in passed.out
    assert "in c.toml, so these are not checked: 'recall>=0.9'\n" in passed.err


def test_a_flag_displaces_its_rival_in_the_file(run):
    Path("c.toml").write_text('cost = "fp=1,fn=2"')
    assert parsed("threshold", "f", "--config", "c.toml", "--maximize", "mcc")["cost"] is None
    both = run("threshold f --config c.toml", files={"c.toml": 'cost = "x"\nmaximize = "f1"'})
    assert "c.toml: maximize cannot go with cost" in both.err


def test_a_list_of_a_fixed_length_must_have_it(run):
    result = run("compare f --config c.toml", files={"c.toml": 'names = "old"'})
    assert "c.toml: names: it takes a list of 2 values" in result.err


def test_what_is_required_must_be_in_one_place_or_the_other(run, capsys):
    with pytest.raises(SystemExit):
        run("slices --config c.toml", files={"c.toml": 'files = "rows.csv"'})
    assert "required, as flags or in c.toml: --over" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('requires = ["f1>0"]', "did you mean 'require'?"),
        ('y_true = "label"', "did you mean 'true'?"),
        ("once = true", "is a setting of follow, but not of streameval score"),
        ('[score]\ntask = "binary"', "is a table"),
        ("top-k = 1\ntop_k = 2", "are the same setting"),
        ("curves = true\nno-curves = true", "are the same setting"),
        ('by = "a"\nby = "b"\n', "give each key once"),
        ('intervals = "yes"', "takes true or false"),
        ("html = true", "is not a switch"),
        ('task = ["binary"]', "one value, not a list"),
        ('task = "regression"', "invalid choice"),
        ("keep = 1.5", "invalid int value"),
        ('require = [["a"]]', "only text or numbers"),
        ('config = "other.toml"', "cannot name another"),
        (r'truth = "C:\Users\me.csv"', "single quotes"),
        (r'truth = "data\new.csv"', "single quotes"),
        ("every = 1h", "text in straight quotes"),
        ("by = 'é'".encode("utf-16"), "save it as UTF-8"),
        ('true = "absent"', "absent"),
        ('require = "recall"', "is not a condition"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(run, text, cause):
    result = run("score rows.csv --config c.toml", files={"c.toml": text, "rows.csv": ROWS})
    assert result.status == 2
    assert "c.toml" in result.err
    assert cause in result.err
