"""Plain text with one value a line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from streameval.errors import InputError
from streameval.files.formats.text import Text, TextBlock, TextSource, line_breaks
from streameval.files.rows import BARE, Rows

# A fastText line may have a tab before its words.
_TWO_FIELDS = re.compile(rb"(?m)^[ \t]*+(?!__label__)[^\t\r\n]++\t[ \t]*+[^\r\n]")


class Lines(TextSource):
    """One value a line. A blank line is an empty value, but for those at the very end."""

    columns = (BARE,)
    is_bare = True

    def __init__(self, text: Text, blank_is_data: bool) -> None:
        super().__init__(text)
        self._blank_is_data = blank_is_data

    def last_end(self, block: TextBlock) -> int:
        # Blank lines wait, since they may turn out to be the last.
        return super().last_end(replace(block, text=block.text.rstrip()))

    def finished(self, last: TextBlock) -> TextBlock:
        return last if self._blank_is_data else replace(last, text=last.text.rstrip())

    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        two_fields = _TWO_FIELDS.search(block.text) if b"\t" in block.text else None
        if two_fields:
            line = block.line + line_breaks(block.text[: two_fields.start()])
            raise InputError(
                f"{self.name}, line {line}: it has a tab, so it has columns and is not one label; "
                "name them in order, as in columns='id,label'"
            )
        values = pa.array(block.text.splitlines(), pa.string())
        return Rows({BARE: values}, self.by_line(block), {}, block.progress)
