"""Large tables are saved packed: they come back whole, and damaged words are refused."""

from pathlib import Path

import numpy as np
import pytest

import streameval as se
from streameval import storage
from streameval.state import packing

ROWS = packing.LEAST_PACKED_ROWS
RELEASED = Path(__file__).parents[1] / "saved" / "v2" / "packed_curves.state"


def with_a_packed_sketch():
    """The scores are exact in float32, so the sketch is the same on every machine."""
    numbers = np.arange(5000)
    scores = numbers * 7919 % 8192 / 8192
    return se.Binary(calibration=False).update(numbers % 3 == 0, y_score=scores)


@pytest.mark.parametrize("name", ["any.keys", "any.values"])
@pytest.mark.parametrize("rows", [ROWS, ROWS + 1, ROWS + 255])
def test_every_width_and_shift_comes_back(name, rows):
    rng = np.random.default_rng(rows)
    noise = rng.integers(-(2**63), 2**63, (rows, 64))
    extremes = rng.choice([-(2**63), 2**63 - 1, 0], (rows, 1))
    constant = np.full((rows, 1), -7)
    matrix = np.hstack([noise >> np.arange(64), noise << np.arange(64), extremes, constant])
    for array in (matrix, rng.random((rows, 3))):
        result = packing.unpacked(*packing.packed({name: array}))[name]
        assert result.dtype == array.dtype
        assert np.array_equal(result, array)


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_narrow_integers_come_back_as_their_values(dtype):
    matrix = np.arange(-2 * ROWS, 2 * ROWS, dtype=dtype).reshape(ROWS, 4)
    assert np.array_equal(packing.unpacked(*packing.packed({"a": matrix}))["a"], matrix)


def test_the_released_packed_state_is_what_its_rows_save_to():
    acc = with_a_packed_sketch()
    assert se.load(RELEASED) == acc
    assert acc.to_bytes() == RELEASED.read_bytes()
    assert acc.to_bytes()[8] == 2
    assert se.Binary().update([0], y_score=[0.5]).to_bytes()[8] == 1


def test_the_curves_of_many_classes_are_saved_in_less_than_their_scores():
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((10_240, 50), np.float32)
    acc = se.Multiclass(50, scores="logit", curves=True)
    acc.update(rng.integers(0, 50, len(logits)), y_score=logits)
    saved = acc.to_bytes()
    assert len(saved) < logits.nbytes
    assert se.from_bytes(saved) == acc


@pytest.mark.parametrize(
    "craft",
    [
        lambda words: words[:-1],
        lambda words: np.vstack([words, words[:1]]),
        lambda words: np.full_like(words, 65),
        lambda words: np.full_like(words, -1),
        lambda words: words[:0],
    ],
)
def test_words_that_do_not_fit_are_refused(craft):
    header, arrays = storage.decode(with_a_packed_sketch().to_bytes())
    for name in header["packed"]:
        with pytest.raises(se.FormatError, match="do not fit"):
            se.from_bytes(storage.encode(header, arrays | {name: craft(arrays[name])}, 2))


@pytest.mark.parametrize(
    "description",
    [["<i8", [10**15, 1]], ["<i8", [-5000, -1]], ["<i8", [5000, 0]], ["O", [5000, 1]], None, [1]],
    ids=str,
)
def test_an_impossible_shape_is_refused_before_it_is_made(description):
    header, arrays = storage.decode(with_a_packed_sketch().to_bytes())
    header["packed"]["sketch.keys"] = description
    with pytest.raises(se.FormatError):
        se.from_bytes(storage.encode(header, arrays, 2))
