import json
from typing import NamedTuple

import pytest

from streameval.cli.main import main
from streameval.files.formats import text


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty directory, having first written any `files` there."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        words = [w for a in arguments for w in (a.split() if isinstance(a, str) else [str(a)])]
        return Ran(main(words), *capsys.readouterr())

    return command


@pytest.fixture(params=["one block", "tiny blocks", "read by kernels"])
def any_blocks(request, monkeypatch):
    if request.param == "read by kernels":
        monkeypatch.setattr(text, "LARGE_BYTES", 0)
        monkeypatch.setattr(text, "PARSER_BYTES", 11)
    if request.param == "tiny blocks":
        monkeypatch.setattr(text, "BLOCK_BYTES", 13)
        monkeypatch.setattr(text, "HEAD_BYTES", 45)
