"""Fingerprints of the files that a job reads."""

import pytest

import streameval as se
from streameval.accumulators.base import provenance_of
from streameval.files import fingerprints
from streameval.files.cells.reading import ReadOptions
from streameval.files.locations.paths import expand
from streameval.files.locations.stores import File


@pytest.mark.parametrize("room", [0, 40, 1 << 20])
def test_small_files_are_read_once(room, tmp_path, monkeypatch):
    for part in range(3):
        (tmp_path / f"{part}.csv").write_text(f"label,pred\n{part},{part}\n")
    expected = fingerprints.contents_of(expand(tmp_path), ReadOptions())
    reads = []
    read = File.read
    monkeypatch.setattr(File, "read", lambda file: reads.append(file.path) or read(file))
    monkeypatch.setattr(fingerprints, "_MOST_KEPT_BYTES", room)
    assert provenance_of(se.evaluate(se.Multiclass(), tmp_path)).contents == expected
    assert len(reads) == len(expected.selections) == 3
