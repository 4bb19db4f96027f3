"""The options that say how files are read."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading files.

    A follower saves these by name, and takes one that its state lacks for None.
    """

    skip_bad_rows: bool = False
    ignore_case: bool = False
    ids: bool = False
    encoding: str = "utf-8"
    where: list[str] | None = None
    extract: str | None = None
    time_format: str | None = None
    sheet: str | None = None
    columns: list[list[str]] | None = None
    """Names for delimited files that have no header. Each takes the list that fits it."""
    records: list[str] | None = None
    """Where the rows are in files that are one JSON object. Each takes the field that it has."""
