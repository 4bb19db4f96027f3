"""Excel workbooks."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from typing import Any
from xml.etree import ElementTree

from streameval.errors import InputError, brief
from streameval.files.formats.headers import MAX_TITLE_ROWS
from streameval.files.rows import BATCH_ROWS, Part, Rows, Source

MAX_UNPACKED_BYTES = 1 << 28
MAX_CELLS = 20_000_000
SUFFIXES = (".xlsx", ".xlsm")

_LAST_CELL = re.compile(rb'dimension ref="[A-Z]+[0-9]+:([A-Z]{1,3})([0-9]{1,9})"')
_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c(?=[^>]* r="([A-Z]{1,3})([0-9]{1,9})")'
    rb'(?:[^>]* t="e"|(?![^>]* t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>)'
)
"""An error, or a formula that was saved with no value."""
_TOO_LARGE = "save the sheet as CSV, which has no limit"


class Workbook(Source):
    def __init__(
        self, name: str, file: Any, is_header: Callable[[Sequence[str]], bool],
        sheet: str | None, insists: bool, blank_is_data: bool,
    ) -> None:  # fmt: skip
        """It reads the one sheet that has the header. Unless it `insists`, `sheet` is a hint."""
        if find_spec("python_calamine") is None:
            raise InputError(f"{name}: workbooks need an extra: pip install 'streameval[cli]'")
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        try:
            file.seek(0)
            stream = io.BufferedReader(file)
            archive = zipfile.ZipFile(stream)
            _check_size(name, archive)
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            titles = [t for t in book.sheet_names if sheet and t.casefold() == sheet.casefold()]
            if sheet and insists and not titles:
                raise InputError(
                    f"{name}: no sheet is named {brief(sheet)}; they are {brief(book.sheet_names)}"
                )
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            tried = (
                titles if titles and insists else [*titles, *(t for t in shown if t not in titles)]
            )
            sheets = {title: book.get_sheet_by_name(title) for title in tried or book.sheet_names}
            fitting = [title for title, each in sheets.items() if _header(each, is_header)[0]]
            if fitting[1:] and fitting[0] not in titles:
                raise InputError(f"{name}: the sheets {brief(fitting)} all fit; choose with sheet=")
            self._sheet = sheets[
                title := (fitting or [max(sheets, key=lambda t: sheets[t].height)])[0]
            ]
            # Calamine reads an error as an empty cell, which would pass for an empty label set.
            self._errors = _error_cells(archive, title) if blank_is_data else {}
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(f"{name}: it is not a whole .xlsx workbook: {error}") from None
        self._blank_is_data = blank_is_data
        self.name = f"{name}, sheet {brief(title)}"
        _, self._header_row, self.columns = _header(self._sheet, is_header)

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        places = {name: self.columns.index(name) for name in columns}
        numbered = islice(self._numbered_rows(), self._header_row + 1, None)
        data = (each for each in numbered if self._is_data(each[1], len(columns)))
        while batch := list(islice(data, BATCH_ROWS // 8)):
            cells = {name: [row[at] for _, row in batch] for name, at in places.items()}
            yield [Rows(cells, self._locator([number for number, _ in batch]))]

    def _numbered_rows(self) -> Iterator[tuple[int, list[Any]]]:
        _, left = self._sheet.start or (0, 0)
        for number, row in enumerate(_filled(self._sheet), 1):
            for column in self._errors.get(number, ()):
                if 0 <= (place := column - 1 - left) < len(row):
                    row[place] = "#N/A"
            yield number, row

    def _locator(self, numbers: list[int]) -> Callable[[int, str], str]:
        return lambda row, _: f"{self.name}, row {numbers[row]}"

    def _is_data(self, row: list[Any], wanted: int) -> bool:
        """An empty row is not, and nor is the header where it recurs."""
        is_empty = all(isinstance(cell, str) and not cell.strip() for cell in row)
        is_kept = len(row) == 1 or (self._blank_is_data and len(row) == wanted)  # As in CSV.
        if isinstance(row[-1], str) and sorted(spelled := _spelled(row)) == sorted(
            _spelled(self.columns)
        ):
            if spelled != _spelled(self.columns):
                raise InputError(
                    f"{self.name}: the header recurs with its columns in another order"
                )
            return False
        return not is_empty or is_kept


def _header(sheet: Any, is_header: Callable[[Sequence[str]], bool]) -> tuple[bool, int, list[str]]:
    """Whether a row names the wanted columns; and that row, or else the fullest, with its place."""
    rows = (
        [list(map(_title, row)) for row in islice(sheet.iter_rows(), MAX_TITLE_ROWS + 1)]
        if sheet.height
        else []
    )
    for at, row in enumerate(rows):
        if any(row) and is_header(row):
            return True, at, row
    return False, *max(enumerate(rows), key=lambda each: sum(map(bool, each[1])), default=(0, []))


def _spelled(row: Sequence[Any]) -> list[str]:
    return [_title(cell).strip().lower() for cell in row]


def _title(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _filled(sheet: Any) -> Iterator[list[Any]]:
    """Cells that are merged down a column, as groups' keys are, each have the value shown."""
    left, merged = sheet.start[1], dict[int, list[tuple[int, int]]]()
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merged[top] = [*merged.get(top, ()), (column - left, bottom)]
    carried: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(sheet.iter_rows()):
        for column, bottom in merged.get(number, ()):
            if 0 <= column < len(row):
                carried[column] = bottom, row[column]
        for column, (bottom, value) in carried.items():
            row[column] = value if number <= bottom else row[column]
        yield row


def _error_cells(archive: zipfile.ZipFile, title: str) -> dict[int, list[int]]:
    """Return the columns that hold an error such as #N/A in each row, both counted from 1."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(each for each in sheets if each.get("name") == title)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    member = target[1:] if target.startswith("/") else f"xl/{target}"
    found: dict[int, list[int]] = {}
    for letters, row in _ERROR_CELL.findall(archive.read(member)):
        found.setdefault(int(row), []).append(_column_number(letters))
    return found


def _column_number(letters: bytes) -> int:
    return sum(26**at * (letter - 64) for at, letter in enumerate(letters[::-1]))


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    """A sheet is held whole, with every cell out to the last one in use."""
    if sum(each.file_size for each in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name}: a workbook is read whole, up to {MAX_UNPACKED_BYTES >> 20} MiB unpacked; "
            f"{_TOO_LARGE}"
        )
    for member in archive.namelist():
        with archive.open(member) as stream:
            last = _LAST_CELL.search(stream.read(4096))
        if last and _column_number(last[1]) * int(last[2]) > MAX_CELLS:
            raise InputError(
                f"{name}: a sheet reaches {(last[1] + last[2]).decode()}, past the limit of "
                f"{MAX_CELLS:,} cells; delete its unused rows and columns, or {_TOO_LARGE}"
            )
