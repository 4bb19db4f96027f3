"""The guide's CI job passes a better model and stops a worse one, by its own commands."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.pages import EXAMPLES

WORKFLOW = (EXAMPLES / "release-gate.yml").read_text()


def command_of(step):
    line = re.search(rf"- name: {step}\n(?: +if: .*\n)? +run: (.*)", WORKFLOW)[1]
    return shlex.split(line, comments=True)


@pytest.mark.parametrize(
    ("flags", "status", "verdict"), [([], 0, "Passed"), (["--regress"], 1, "Failed")]
)
def test_the_job(run, monkeypatch, flags, status, verdict):
    shutil.copy(EXAMPLES / "release-gate.toml", ".")
    _, script = command_of("Predict")
    monkeypatch.setattr("sys.argv", [script, *flags])
    runpy.run_path(str(EXAMPLES / script))

    program, *words = command_of("Gate")
    assert program == "streameval"
    result = run(*words)
    assert result.status == status, result.err

    comment = Path(command_of("Comment")[-1]).read_text()
    assert verdict in comment.splitlines()[0]
    assert "threshold 0.4" in comment
    assert bool(re.search(r"language\W+fr\b", comment)) == bool(flags)
    page = re.search(r"path: (.*)", WORKFLOW)[1]
    assert verdict in Path(page).read_text()


def test_good_totals_do_not_hide_a_language_that_got_worse(run):
    shutil.copy(EXAMPLES / "release-gate.toml", ".")
    rows = pd.DataFrame(
        {"language": ["fr"] * 200 + ["en"] * 1800, "actual": ["spam", "ham"] * 1000}
    )
    right = (rows.actual == "spam") * 1.0
    rows["current"] = right.mask(rows.index >= 1800, 1 - right)
    rows["candidate"] = right.mask(rows.index < 60, 1 - right)
    rows.to_csv("release.csv", index=False)
    result = run("compare --config release-gate.toml")
    assert result.status == 1
    assert "Failed: 1 of 5 gates" in result.out
    assert "language = fr" in result.err


@pytest.mark.parametrize("flag", ["--require", "--by label --require-each"])
def test_a_gate_does_not_pass_on_the_model_that_it_seems_not_to_name(run, flag):
    Path("m.csv").write_text("label,a,b\n" + "1,1,0\n0,0,1\n" * 40)
    gate = f"compare m.csv {flag} b.accuracy>=0.9"
    refused = run(gate, "--pred b a")
    assert refused.status == 2
    assert "b. means the second model" in refused.err
    assert run(gate, "--pred a b").status == 1
    assert run(gate, "--pred b a --names old new").status == 0
