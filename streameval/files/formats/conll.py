"""CoNLL columns: a token a line, tags last, and a blank line after each sentence."""

from __future__ import annotations

import re
from collections.abc import Sequence

from streameval.files.formats.text import Text, TextBlock, TextSource
from streameval.files.rows import BARE, WORDS, Cells, Rows

_LAST_BLANK_LINE = re.compile(rb".*\n[ \t\r]*\n", re.DOTALL)


class Conll(TextSource):
    """A CoNLL file, with a row for each sentence."""

    def __init__(self, text: Text, is_bare: bool) -> None:
        """A bare file has one side's tags, and another file has the other's."""
        super().__init__(text)
        self.is_bare = is_bare
        self.columns = (BARE,) if is_bare else ("y_true", "y_pred")

    def last_end(self, block: TextBlock) -> int:
        blank_line = _LAST_BLANK_LINE.match(block.text)
        return blank_line.end() if blank_line else 0

    def parse(self, block: TextBlock, columns: Sequence[str]) -> Rows:
        tag_columns: list[list[list[str]]] = [[] for _ in self.columns]
        tags_per_line = len(tag_columns)
        first_lines: list[int] = []
        words: list[bytes] = []
        malformed = {}
        is_in_sentence = False
        for number, line in enumerate(block.text.splitlines(), block.line):
            fields = line.split()
            if not fields or fields[0] == b"-DOCSTART-":
                is_in_sentence = False
                continue
            if not is_in_sentence:
                is_in_sentence = True
                first_lines.append(number)
                words.append(b"")
                for sentences in tag_columns:
                    sentences.append([])
            if len(fields) > tags_per_line:
                words[-1] += b" " + fields[0]
            elif len(fields) < tags_per_line:
                malformed[len(first_lines) - 1] = f"line {number} needs a true and a predicted tag"
            for sentences, tag in zip(tag_columns, fields[-tags_per_line:], strict=False):
                sentences[-1].append(tag.decode())

        def locate(row: int, column: str) -> str:
            return f"{self.name}, the sentence at line {first_lines[row]}"

        cells: dict[str, Cells] = dict(zip(self.columns, tag_columns, strict=True))
        cells[WORDS] = words
        return Rows(cells, locate, malformed, block.progress)
