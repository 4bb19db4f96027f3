import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

import streameval as se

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
