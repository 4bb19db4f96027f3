"""A comparison in Markdown, as a comment on a pull request: the verdict first, and bounded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from streameval.metrics.verdicts import FAILED, PASSED
from streameval.report.layout import Page, TextTable
from streameval.report.text import markdown_grid, markdown_list, markdown_text

MOST_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""

_MOST_GATES = 15
_MOST_SENTENCES = 25
_MOST_SLICES = 5
_MOST_CHARACTERS = 600
_SECTION_BYTES = 12_000
_MARKS = {PASSED: "✓", FAILED: "✗"}
_LEFT_OUT = "Some tables or notes did not fit. The HTML and JSON reports have them."


def comment(page: Page, is_bounded: bool = True) -> str:
    """Return the verdict, the gates, what changed, the slices that got worse, and then the detail.

    If it `is_bounded`, the tables that would take it past MOST_BYTES are left out.
    """
    title = markdown_text(_cut(page.title))
    blocks = [f"**{page.verdict}.** {title}" if page.verdict else f"**{title}**"]
    # The gates that stop the release come first, so that they are the last to be left out.
    gates = sorted(page.gates, key=lambda gate: (gate[0] != FAILED, gate[0] == PASSED))
    marked = [f"{_MARKS.get(outcome, '?')} {sentence}" for outcome, sentence in gates]
    blocks += [_short_list(marked, _MOST_GATES), markdown_text(page.legend)]
    if page.lead:
        blocks += ["**What changed**", _short_list(page.lead, _MOST_SENTENCES)]

    tables = page.weak + page.grids
    if page.regressed:
        blocks += ["**Slices that got worse**", _short_list(page.regressed, _MOST_SENTENCES)]
    if page.weak:
        worst = _first_slices(page.weak[0])
        blocks += _fitting([markdown_grid(worst)], _SECTION_BYTES)
        if worst is page.weak[0]:
            tables = tables[1:]

    details = [*map(markdown_grid, tables), markdown_list(page.notes)]
    if is_bounded:
        spare = 200  # For the tags and the sentence on what did not fit.
        details = _fitting(details, MOST_BYTES - spare - sum(map(_size, blocks)))
    blocks += ["<details><summary>Tables</summary>", *details, "</details>"]
    return "\n\n".join(filter(None, blocks))


def _first_slices(table: TextTable) -> TextTable:
    if len(table.body) <= _MOST_SLICES:
        return table
    return replace(table, body=table.body[:_MOST_SLICES], caption=f"The first {_MOST_SLICES}.")


def _short_list(sentences: list[str], most: int) -> str:
    lines: list[str] = []
    for sentence in sentences[:most]:
        line = markdown_list([_cut(sentence)])
        if sum(map(_size, [*lines, line])) > _SECTION_BYTES:
            break
        lines.append(line)
    if len(lines) < len(sentences):
        lines.append(f"- The HTML and JSON reports have {len(sentences) - len(lines):,} more.")
    return "\n".join(lines)


def _fitting(blocks: Iterable[str], room: int) -> list[str]:
    """Return the blocks that fit in `room` bytes, and a sentence to say so if any does not."""
    kept = []
    is_whole = True
    for block in blocks:
        if _size(block) <= room:
            kept.append(block)
            room -= _size(block)
        else:
            is_whole = False
    return kept if is_whole else [*kept, _LEFT_OUT]


def _size(block: str) -> int:
    """Return the bytes of a block, with the empty line after it."""
    return len(block.encode()) + 2


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
