"""The kernels that read regular text must agree with Python's parsers, or decline."""

import csv
import io
import json
import random
from contextlib import suppress
from datetime import datetime

import numpy as np
import pytest

from streameval.files.formats import text, text_columns
from streameval.files.formats.delimited import Delimited
from streameval.files.formats.headers import Header
from streameval.files.formats.json_layout import parse_alike
from streameval.files.formats.json_rows import FAST_PARSER_ERRORS
from streameval.files.formats.text import Text, TextBlock
from streameval.files.rows import as_pylist
from streameval.inputs import arrow

RECORDS = [
    {"y": label, "m": {"p": i / 7, "x": [True, None]}, "n": -i or None, "note": 'é"\\\n' * (i % 9)}
    for i, label in enumerate(["cat", "", "a label of over sixteen bytes", None, "dog"])
]
TABLE = 'cat,"a, ""b""",1\n"dog, or not",,22\r\n,x,""\na label of over sixteen bytes,"",3.5\n'


@pytest.fixture(autouse=True, params=[2, 4096], ids=["many values", "few values"])
def _every_block_is_large(request, monkeypatch):
    monkeypatch.setattr(text, "LARGE_BYTES", 0)
    monkeypatch.setattr(arrow, "FEW_STRINGS", request.param)


def mutants(clean, alphabet, count=3000):
    rng = random.Random(0)
    yield clean
    for _ in range(count):
        mutant = clean
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(mutant))
            mutant = mutant[:at] + rng.choice(["", *alphabet]) + mutant[at + rng.randint(0, 1) :]
        yield mutant


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_json_lines(end):
    clean, taken = end.join(map(json.dumps, RECORDS)), []
    for mutant in mutants(clean, '"\\{},: \n\t\0u0-.eE+9an'):
        cells = None
        with suppress(*FAST_PARSER_ERRORS):
            cells = parse_alike(TextBlock(mutant.encode(), 1), ["m.p", "y", "n"])
        if cells:
            taken.append(mutant)
            records = map(json.loads, mutant.splitlines())
            expected = [(each["m"]["p"], each["y"], each["n"]) for each in records]
            assert list(zip(*map(as_pylist, cells.values()), strict=True)) == expected
    assert clean in taken
    assert len(taken) > 200


def test_delimited_text():
    source = Delimited(Text("", io.BytesIO(b"a,b,c\n")), Header(list("abc"), ",", 1), False)
    taken = []
    for mutant in mutants(TABLE, '",\n\r x'):
        if cells := source._parse_regular(TextBlock(mutant.encode(), 1), {"c": 2, "a": 0}):
            taken.append(mutant)
            expected = [(c, a) for a, _, c in csv.reader(io.StringIO(mutant, newline=""))]
            assert list(zip(*map(as_pylist, cells.values()), strict=True)) == expected
    assert TABLE in taken
    assert len(taken) > 200


@pytest.mark.parametrize(
    ("parse", "reference", "examples"),
    [
        (
            text_columns.numbers,
            float,
            ["-0.12345678", "9007199254740991", "1.5e-05", "17.", "3e+22"],
        ),
        (
            text_columns.times,
            lambda each: datetime.fromisoformat(each) if ":" in each else float(each),
            ["2024-02-29T23:59:59.1234567-03:30", "1900-02-28 00:00:00", "2000-03-01T10:20:30.5Z"],
        ),
    ],
)
def test_numbers_and_times(parse, reference, examples):
    taken = set()
    for mutant in (m for each in examples for m in mutants(each, "0123456789.-+:eTZ x", 1500)):
        spans = (
            np.frombuffer((mutant + "7" * (len(taken) % 12)).encode(), np.uint8),
            *np.int32([[0], [len(mutant)]]),
        )
        if (cells := parse(*spans)) is not None:
            taken.add(mutant)
            assert cells.to_pylist() == [reference(mutant)], mutant
    assert taken > set(examples)
    assert len(taken) > 200
