"""Excel workbooks."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from typing import Any, NamedTuple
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
_BYTES_BEFORE_CELLS = 4096
"""A sheet states its last cell within this many bytes of its start."""
_ROWS_IN_A_PART = BATCH_ROWS // 8
"""Fewer than usual, since every cell is a Python object."""
_TOO_LARGE = "save the sheet as CSV, which has no limit"


class _SheetHeader(NamedTuple):
    names: list[str]
    row: int
    has_wanted_columns: bool


class Workbook(Source):
    """The one sheet of a workbook that has the wanted columns."""

    def __init__(
        self,
        name: str,
        file: Any,
        is_header: Callable[[Sequence[str]], bool],
        sheet: str | None,
        sheet_is_required: bool,
        blank_is_data: bool,
    ) -> None:
        if find_spec("python_calamine") is None:
            raise InputError(f"{name}: workbooks need an extra: pip install 'streameval[cli]'")
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            file.seek(0)
            stream = io.BufferedReader(file)
            archive = zipfile.ZipFile(stream)
            _check_size(name, archive)
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            title, self._sheet = _chosen_sheet(name, book, is_header, sheet, sheet_is_required)
            # Calamine reads an error as an empty cell, which would pass for an empty label set.
            self._errors = _error_cells(archive, title) if blank_is_data else {}
        except (CalamineError, zipfile.BadZipFile) as error:
            raise InputError(f"{name}: it is not a whole .xlsx workbook: {error}") from None
        self._blank_is_data = blank_is_data
        self.name = f"{name}, sheet {brief(title)}"
        header = _header_of(self._sheet, is_header)
        self._header_row = header.row
        self.columns = header.names

    def parts(self, columns: Sequence[str]) -> Iterator[Part]:
        places = {name: self.columns.index(name) for name in columns}
        numbered = islice(self._numbered_rows(), self._header_row + 1, None)
        data = ((number, row) for number, row in numbered if self._is_data(row, len(columns)))
        while batch := list(islice(data, _ROWS_IN_A_PART)):
            cells = {name: [row[place] for _, row in batch] for name, place in places.items()}
            yield [Rows(cells, self._locator([number for number, _ in batch]))]

    def _numbered_rows(self) -> Iterator[tuple[int, list[Any]]]:
        """Yield each row's number, from 1, and its cells, with #N/A for any error."""
        _, left = self._sheet.start or (0, 0)
        for number, row in enumerate(_rows_with_merges_filled(self._sheet), 1):
            for column in self._errors.get(number, ()):
                place = column - 1 - left
                if 0 <= place < len(row):
                    row[place] = "#N/A"
            yield number, row

    def _locator(self, numbers: list[int]) -> Callable[[int, str], str]:
        return lambda row, _: f"{self.name}, row {numbers[row]}"

    def _is_data(self, row: list[Any], columns_read: int) -> bool:
        """Return whether a row holds data, and is not blank or the header where it recurs."""
        if isinstance(row[-1], str) and self._is_header_again(row):
            return False
        is_empty = all(isinstance(cell, str) and not cell.strip() for cell in row)
        keeps_empty = len(row) == 1 or (
            self._blank_is_data and len(row) == columns_read
        )  # As in CSV.
        return not is_empty or keeps_empty

    def _is_header_again(self, row: list[Any]) -> bool:
        cells = _normalized(row)
        names = _normalized(self.columns)
        if cells != names and sorted(cells) == sorted(names):
            raise InputError(
                f"{self.name}: the header appears again, with its columns in another order; put "
                "each part in a file of its own"
            )
        return cells == names


def _chosen_sheet(
    name: str,
    book: Any,
    is_header: Callable[[Sequence[str]], bool],
    asked: str | None,
    is_required: bool,
) -> tuple[str, Any]:
    """Return the title and the sheet that has the header, or else the tallest.

    Unless it `is_required`, the sheet that was `asked` for is only tried first.
    """
    from python_calamine import SheetVisibleEnum

    named = [title for title in book.sheet_names if asked and title.casefold() == asked.casefold()]
    if asked and is_required:
        if not named:
            raise InputError(
                f"{name}: no sheet is named {brief(asked)}; the sheets are "
                f"{brief(book.sheet_names)}"
            )
        titles = named
    else:
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
        titles = list(dict.fromkeys([*named, *visible])) or book.sheet_names
    sheets = {title: book.get_sheet_by_name(title, load_merged_cells=True) for title in titles}
    fitting = [title for title in sheets if _header_of(sheets[title], is_header).has_wanted_columns]
    if len(fitting) > 1 and fitting[0] not in named:
        raise InputError(
            f"{name}: the sheets {brief(fitting)} all have the columns needed; choose with sheet="
        )
    chosen = fitting[0] if fitting else max(sheets, key=lambda title: sheets[title].height)
    return chosen, sheets[chosen]


def _header_of(sheet: Any, is_header: Callable[[Sequence[str]], bool]) -> _SheetHeader:
    """Return the first row that names the wanted columns, or else the fullest of the first."""
    first_rows = islice(sheet.iter_rows(), MAX_TITLE_ROWS + 1) if sheet.height else ()
    rows = [list(map(_as_name, row)) for row in first_rows]
    if not rows:
        return _SheetHeader([], 0, has_wanted_columns=False)
    for place, row in enumerate(rows):
        if any(row) and is_header(row):
            return _SheetHeader(row, place, has_wanted_columns=True)
    fullest = max(range(len(rows)), key=lambda place: sum(map(bool, rows[place])))
    return _SheetHeader(rows[fullest], fullest, has_wanted_columns=False)


def _normalized(row: Sequence[Any]) -> list[str]:
    return [_as_name(cell).strip().lower() for cell in row]


def _as_name(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _rows_with_merges_filled(sheet: Any) -> Iterator[list[Any]]:
    """Yield the rows. Cells merged down a column, as groups' keys are, each get the value shown."""
    _, left = sheet.start
    merges_by_top: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merges_by_top.setdefault(top, []).append((column - left, bottom))
    carried: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(sheet.iter_rows()):
        for column, bottom in merges_by_top.get(number, ()):
            if 0 <= column < len(row):
                carried[column] = (bottom, row[column])
        for column, (bottom, value) in carried.items():
            if number <= bottom:
                row[column] = value
        yield row


def _error_cells(archive: zipfile.ZipFile, title: str) -> dict[int, list[int]]:
    """Return the columns that hold an error such as #N/A in each row, both counted from 1."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheet = next(element for element in sheets if element.get("name") == title)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(element.attrib["Target"] for element in links if element.get("Id") == link)
    member = target[1:] if target.startswith("/") else f"xl/{target}"
    columns_by_row: dict[int, list[int]] = {}
    for letters, row in _ERROR_CELL.findall(archive.read(member)):
        columns_by_row.setdefault(int(row), []).append(_column_number(letters))
    return columns_by_row


def _column_number(letters: bytes) -> int:
    """Return 1 for column A, 26 for Z, 27 for AA, and so on."""
    number = 0
    for letter in letters:
        number = 26 * number + (letter - ord("A") + 1)
    return number


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    """Raise if the workbook is too large. A sheet is held whole, out to its last used cell."""
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{name}: a workbook is read whole, up to {MAX_UNPACKED_BYTES >> 20} MiB unpacked; "
            f"{_TOO_LARGE}"
        )
    for member in archive.namelist():
        with archive.open(member) as stream:
            last = _LAST_CELL.search(stream.read(_BYTES_BEFORE_CELLS))
        if last and _column_number(last[1]) * int(last[2]) > MAX_CELLS:
            raise InputError(
                f"{name}: a sheet reaches {(last[1] + last[2]).decode()}, past the limit of "
                f"{MAX_CELLS:,} cells; delete its unused rows and columns, or {_TOO_LARGE}"
            )
