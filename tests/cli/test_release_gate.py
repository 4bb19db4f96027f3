"""The guide's CI job passes a better model and stops a worse one, by its own commands."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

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
