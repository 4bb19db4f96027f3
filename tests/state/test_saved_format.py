"""Saved states: old files open, and damaged or crafted ones are refused."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import streameval as se
from streameval import storage
from tests.kinds import KINDS, close, flat, part

SAVED = Path(__file__).parents[1] / "saved"


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*/*.state")), ids=lambda path: path.stem)
def test_states_of_every_released_format_open(path):
    acc, expected = se.load(path), json.loads(path.with_suffix(".json").read_text())
    results = {str(name): value for name, value in flat(acc.compute()).items()}
    assert acc.rows == expected.pop("rows")
    # Release 1.1 gave NaN for a macro ROC AUC if one label had no curve, and now leaves it out.
    expected = {
        n: value for n, value in expected.items() if value == value or "roc_auc_macro" not in n
    }
    assert {name: results[name] for name in expected} == close(expected)
    assert (acc + acc).rows == 2 * acc.rows


@pytest.mark.parametrize("path", sorted(SAVED.glob("v1/*.state")), ids=lambda path: path.stem)
def test_the_same_rows_save_to_the_released_bytes(path):
    kind, released = KINDS[path.stem], path.read_bytes()
    batch, streamed = kind.sample(30), kind.make()
    for row in reversed(range(30)):
        streamed.update(**part(batch, [row]))
    assert streamed.to_bytes() == kind.filled(30).to_bytes()
    assert se.load(path).to_bytes() == released
    if b'"logit"' in released:
        # The last bits of a softmax or a sigmoid depend on how its exponentials are taken.
        (ours, arrays), (theirs, expected) = map(storage.decode, (streamed.to_bytes(), released))
        assert (ours, list(arrays)) == (theirs, list(expected))
        slack = {"calibration.values": 1 << 14, "sketch.keys": 16 * (b"Multiclass" in released)}
        for name, array in arrays.items():
            assert (abs(array - expected[name]) <= slack.get(name, 0)).all(), name
    else:
        assert streamed.to_bytes() == released


def test_every_kind_has_a_saved_state():
    assert {path.stem for path in SAVED.glob("v*/*.state")} >= set(KINDS)


def test_every_truncation_and_altered_byte_is_refused():
    data = KINDS["multiclass_text"].filled().to_bytes()
    altered = [data[:at] + bytes([data[at] ^ 0x41]) + data[at + 1 :] for at in range(len(data))]
    for damaged in [*altered, *(data[:at] for at in range(len(data))), data + b"\0"]:
        with pytest.raises(se.FormatError):
            se.from_bytes(damaged)


def test_a_newer_format_asks_for_an_upgrade():
    data = storage.encode(*storage.decode(se.Binary().to_bytes()), version=storage.VERSION + 1)
    with pytest.raises(se.FormatError, match=r"format 3.*upgrade"):
        se.from_bytes(data)


def test_an_oversized_file_is_refused_unread(tmp_path):
    path = tmp_path / "big.state"
    se.Binary().save(path)
    os.truncate(path, 2**40)
    with pytest.raises(se.FormatError, match=r"big\.state: .* the limit is"):
        se.load(path)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path, acc = tmp_path / "model.state", KINDS["binary"].filled()
    acc.save(path)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*model\.state"):
        (acc + acc).save(path)
    assert se.load(path) == acc
    assert list(tmp_path.iterdir()) == [path]


CRAFTS = {
    "negative": lambda array: -array - 2,
    "huge": lambda array: np.full_like(array, 2**63 - 1),
    "nan": lambda array: array * np.nan,
    "repeated": lambda array: np.concatenate([array, array]),
    "narrow": lambda array: array[:, 1:],
    "wide": lambda array: np.hstack([array, array]),
    "empty": lambda array: array[:0],
}


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("craft", CRAFTS)
def test_crafted_arrays_with_a_valid_checksum_are_refused(name, craft):
    header, arrays = storage.decode(KINDS[name].filled().to_bytes())
    for target in arrays:
        with pytest.raises(se.FormatError):
            se.from_bytes(storage.encode(header, arrays | {target: CRAFTS[craft](arrays[target])}))


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "os.system"},
        {"kind": []},
        {"settings": {"labels": 10**15}},
        {"settings": {"surprise": 1}},
        {"settings": None},
        {"labels": ["a"]},
        {"labels": ["d", "c", "b", "a"]},
        {"labels": [1, 2, "a", "b"]},
        {"labels": 10**15},
        {"labels": None},
        {"keys": [[1]]},
    ],
    ids=str,
)
def test_crafted_headers_are_refused(change):
    header, arrays = storage.decode(KINDS["multiclass_text"].filled().to_bytes())
    with pytest.raises(se.FormatError):
        se.from_bytes(storage.encode(header | change, arrays))


def test_counts_for_a_slice_with_no_rows_are_refused():
    acc = se.Windowed(se.Grouped(se.Binary()), 1).update([1, 1], [1, 1], by=[0, 1], time=[0, 1])
    header, arrays = storage.decode(acc.to_bytes())
    arrays["pairs.keys"][0, 1] = 1
    with pytest.raises(se.FormatError, match="has no rows"):
        se.from_bytes(storage.encode(header, arrays))


def test_counts_in_a_jackknife_bucket_with_no_rows_are_refused():
    acc = se.Jackknife(se.Binary()).update([1], [1], cluster=[7])
    header, arrays = storage.decode(acc.to_bytes())
    arrays["pairs.keys"][0, 0] ^= 1
    with pytest.raises(se.FormatError, match="has no rows"):
        se.from_bytes(storage.encode(header, arrays))
