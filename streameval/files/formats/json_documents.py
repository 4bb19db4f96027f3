"""Files that are one JSON value: an array of records, or an object that holds such an array."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from streameval.errors import InputError, brief
from streameval.files.formats.json_fields import field, field_names
from streameval.files.formats.json_rows import rows_of
from streameval.files.formats.text import MAX_RECORD_BYTES, Text, undecodable
from streameval.files.rows import BATCH_ROWS, Part, Source

MAX_BYTES = 1 << 27


class JsonArray(Source):
    """The records of a JSON array, which has been read whole."""

    def __init__(self, name: str, records: list[Any]) -> None:
        self.name = name
        self._records = records
        self.columns = field_names(records)

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        rows = rows_of(self._records, columns)
        rows.locate = lambda row, _: f"{self.name}, item {row + 1}"
        return ([rows[start : start + BATCH_ROWS]] for start in range(0, len(rows), BATCH_ROWS))


def array_in(text: Text, needs_every_row: bool) -> JsonArray:
    """Return the records of a file that is an array; or its first, if that will do."""
    if not needs_every_row:
        with suppress(ValueError, RecursionError):
            after_bracket = text.head.decode(errors="ignore").lstrip()[1:].lstrip()
            return JsonArray(text.name, [json.JSONDecoder().raw_decode(after_bracket)[0]])
    return JsonArray(text.name, content_of(text))


def object_in(text: Text) -> dict[str, Any] | None:
    """Return the file's content if it is one object, or None if it is several, or damaged lines."""
    text.read_second_line()
    head = text.head.decode(errors="ignore").rstrip()
    try:
        json.loads(head)
    except json.JSONDecodeError as error:
        # The start of one long value has no fault before the line in which it was cut off.
        is_cut_off = error.pos > head.rfind("\n") and error.msg != "Extra data"
        if text.has_ended or not is_cut_off:
            return None
    except (ValueError, RecursionError):
        return None
    content: dict[str, Any] = content_of(text)
    return content


def records_in(name: str, content: dict[str, Any], fields: Sequence[str]) -> JsonArray | None:
    """Return the records in the one of `fields` that the object has, or None if it has none."""
    present = [path for path in fields if isinstance(field(content, path), list)]
    if len(present) > 1:
        raise InputError(f"{name}: it has lists at both {brief(present)}; give records= only one")
    if not present:
        return None
    source = JsonArray(name, field(content, present[0]))
    source.read_with = ("records", present[0])
    return source


def not_a_row_error(name: str, content: dict[str, Any]) -> InputError:
    """Return the error for one object that is not a row."""
    lists = lists_of_records(content)
    if not lists:
        return InputError(
            f"{name}: it is one JSON object, with no list of records that records= could name; "
            "save an object for each row, in an array or as JSON Lines"
        )
    longest = max(lists, key=lambda path: len(lists[path]))
    return InputError(
        f"{name}: it is one JSON object, with lists of records at {brief(list(lists))}; name the "
        f"one to read, as in records={brief(longest)}"
    )


def lists_of_records(content: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the fields, at any depth, that are lists of objects."""
    lists = {}
    for path in field_names([content]):
        value = field(content, path)
        if isinstance(value, list) and value and isinstance(value[0], dict):
            lists[path] = value
    return lists


def content_of(text: Text) -> Any:
    """Return the one JSON value that a file holds."""
    content = text.head + text.read(MAX_BYTES)
    if len(content) > MAX_BYTES:
        raise InputError(
            f"{text.name}: a JSON array or object is read whole, up to {MAX_BYTES >> 20} MiB; "
            "save larger files as JSON Lines"
        )
    try:
        return json.loads(content.decode())
    except UnicodeDecodeError as error:
        raise undecodable(text.name, error) from None
    except (ValueError, RecursionError) as error:
        has_more_values = isinstance(error, json.JSONDecodeError) and error.msg == "Extra data"
        if has_more_values and content.find(b"\n") > MAX_RECORD_BYTES:
            raise InputError(
                f"{text.name}, line 1: a record is past the limit of {MAX_RECORD_BYTES >> 20} MiB"
            ) from None
        raise InputError(f"{text.name}: it is not valid JSON: {error}") from None
