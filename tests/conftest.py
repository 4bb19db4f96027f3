import json
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, settings

import streameval as se
from streameval.cli.main import main
from streameval.files.formats import text

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def dataset():
    """Gives a set of real predictions' folder and expected values, where they are at hand."""

    def find(name):
        if not (DATA / name).is_dir():
            pytest.skip(f"the {name} predictions are not beside this checkout")
        return DATA / name, json.loads((DATA / name / "expected.json").read_text())["computed"]

    return find


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Makes small batches take the threads and chunks of large ones."""
    monkeypatch.setattr("streameval.inputs.batch.CHUNK_ROWS", 7)
    monkeypatch.setattr("streameval.state.tables.buffer.BUFFER_BYTES", 200)
    monkeypatch.setattr("streameval.kernels.threads.CELLS_PER_THREAD", 8)
    se.set_num_threads(3)
    yield
    se.set_num_threads(None)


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
