"""CoNLL columns: a token a line, tags last, and a blank line after each sentence."""

from __future__ import annotations

import re
from collections.abc import Sequence

from streameval.files.formats.text import Text, TextBlock, TextSource
from streameval.files.rows import BARE, WORDS, Cells, Rows

_LAST_BLANK_LINE = re.compile(rb".*\n[ \t\r]*\n", re.DOTALL)


class Conll(TextSource):
    def __init__(self, text: Text, is_bare: bool) -> None:
        """A bare file has one side's tags, and another file has the other's."""
        super().__init__(text)
        self.is_bare, self.columns = is_bare, (BARE,) if is_bare else ("y_true", "y_pred")

    def last_end(self, block: TextBlock) -> int:
        found = _LAST_BLANK_LINE.match(block.text)
        return found.end() if found else 0

    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        sides: list[list[list[str]]] = [[] for _ in self.columns]
        starts: list[int] = []
        words: list[bytes] = []
        malformed, width = {}, 0
        for number, line in enumerate(block.text.splitlines(), block.line):
            fields = line.split()
            if not fields or fields[0] == b"-DOCSTART-":
                width = 0
                continue
            if not width:
                width = len(fields)
                starts.append(number)
                words.append(b"")
                for side in sides:
                    side.append([])
            words[-1] += b" " + fields[0] if len(fields) > len(sides) else b""
            if len(fields) < len(sides):
                malformed[len(starts) - 1] = f"line {number} needs a true and a predicted tag"
            for side, tag in zip(sides, fields[-len(sides) :], strict=False):
                side[-1].append(tag.decode())
        cells: dict[str, Cells] = {**dict(zip(self.columns, sides, strict=True)), WORDS: words}
        return Rows(
            cells,
            lambda row, _: f"{self.name}, the sentence at line {starts[row]}",
            malformed,
            block.progress,
        )
