"""Drawing a page as plain text, Markdown or an HTML fragment. Labels stay text in each."""

from __future__ import annotations

import io
import re
import unicodedata
from collections.abc import Sequence
from csv import writer as csv_writer
from html import escape

from streameval.report.layout import Page, TextTable

MAX_LABEL_WIDTH = 48


def printable(text: str) -> str:
    """Return the text with control and direction codes spelled out, so that they cannot act."""
    if "##" in text:  # CI systems look for commands such as ##[error] anywhere in a line.
        text = re.sub(r"##(vso)?\[", r"##\1\\[", text)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def width(text: str) -> int:
    """Return how many cells of a terminal the text takes."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def shortened(text: str, limit: int = MAX_LABEL_WIDTH) -> str:
    """Return the text cut to fit, in the middle, as long labels often differ only at the ends."""
    kept_at_each_end = limit // 2
    short = text
    while width(short) > limit:
        short = f"{text[:kept_at_each_end]}…{text[-kept_at_each_end:]}"
        kept_at_each_end -= 1
    return short


def plain(page: Page) -> str:
    """Return the page as plain text for a terminal or a log."""
    verdict = []
    if page.verdict:
        verdict = [f"{page.verdict}.", *(sentence for _, sentence in page.gates)]
    blocks = [
        printable(page.title),
        "\n".join(map(printable, verdict)),
        printable(page.legend),
        "\n".join(map(printable, page.lead + page.regressed)),
        *map(_plain_grid, page.weak + page.grids),
        "\n".join(f"Note: {printable(note)}" for note in page.notes),
    ]
    # GitHub Actions runs a line that starts with two colons as a command.
    return re.sub(r"(?m)^( *)::", r"\1\\::", "\n\n".join(filter(None, blocks)))


def markdown(page: Page) -> str:
    """Return the page as Markdown. With gates, the tables are folded away under the verdict."""
    gates = [sentence for _, sentence in page.gates]
    title = markdown_text(page.title)
    heading = f"**{page.verdict}.** {title}" if gates else f"**{title}**"
    details = [*map(markdown_grid, page.weak + page.grids), markdown_list(page.notes)]
    if page.verdict:
        details = ["<details><summary>Tables</summary>", *details, "</details>"]
    blocks = [heading, markdown_list(gates + page.lead), *details]
    return "\n\n".join(filter(None, blocks))


def html(page: Page) -> str:
    """Return the page as an HTML fragment for a notebook."""
    notes = "".join(f"<p>Note: {_html_text(note)}</p>" for note in page.notes)
    sentences = [sentence for _, sentence in page.gates]
    sentences += filter(None, [page.legend, *page.lead, *page.regressed])
    lead = "".join(f"<p>{_html_text(sentence)}</p>" for sentence in sentences)
    grids = lead + "".join(map(html_grid, page.weak + page.grids))
    # The classes keep a notebook from reading a label's $ signs as mathematics.
    body = f"<b>{_html_text(page.title)}</b>{grids}{notes}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def csv(lines: Sequence[Sequence[object]]) -> str:
    """Return CSV. Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    out = io.StringIO()
    writer = csv_writer(out, lineterminator="\n")
    for line in lines:
        writer.writerow(map(_csv_cell, line))
    return out.getvalue()


def html_grid(grid: TextTable) -> str:
    """Return one table as HTML."""

    def section(name: str, tag: str, lines: list[list[str]]) -> str:
        rows = ("".join(f"<{tag}>{_html_text(cell)}</{tag}>" for cell in line) for line in lines)
        return f"<{name}>{''.join(f'<tr>{row}</tr>' for row in rows)}</{name}>"

    caption = f"<caption>{_html_text(grid.caption)}</caption>" if grid.caption else ""
    body = section("tbody", "td", grid.body) + section("tfoot", "td", grid.footer)
    return f"<table>{caption}{section('thead', 'th', [grid.header])}{body}</table>"


def _plain_grid(grid: TextTable) -> str:
    lines = [grid.header, *grid.body, *grid.footer]
    lines = [[shortened(printable(cell)) for cell in line] for line in lines]
    widths = [max(map(width, column)) for column in zip(*lines, strict=True)]

    def drawn(line: list[str]) -> str:
        gaps = [" " * (room - width(cell)) for cell, room in zip(line, widths, strict=True)]
        numbers = (gap + cell for gap, cell in zip(gaps[1:], line[1:], strict=True))
        return "  ".join([line[0] + gaps[0], *numbers]).rstrip()

    out = [drawn(line) for line in lines]
    if grid.footer:
        out.insert(1 + len(grid.body), "")
    return "\n".join([printable(grid.caption), *out] if grid.caption else out)


def markdown_grid(grid: TextTable) -> str:
    """Return one table as Markdown."""

    def drawn(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    if grid.is_text:
        lines = [list(map(markdown_text, line)) for line in grid.body]
    else:
        lines = [[markdown_text(name), *numbers] for name, *numbers in grid.body]
    lines += [[f"**{line[0]}**", *line[1:]] for line in grid.footer]
    rule = [":--"] + ["--:"] * (len(grid.header) - 1)
    table = "\n".join(map(drawn, [list(map(markdown_text, grid.header)), rule, *lines]))
    return f"{markdown_text(grid.caption)}\n\n{table}" if grid.caption else table


def markdown_list(items: list[str]) -> str:
    """Return sentences as a Markdown list."""
    return "\n".join(f"- {markdown_text(item)}" for item in items)


def markdown_text(text: str) -> str:
    """Return the text with Markdown's marks escaped."""
    # An underscore inside a word is not emphasis, so metric names stay readable.
    return re.sub(
        r"[\\`*\[\]<>|~&$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)", r"\\\g<0>", printable(text)
    )


def _html_text(text: str) -> str:
    return escape(printable(text))


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return re.sub(r"^(?=\s*[-=+@])", "'", printable(value))
    return value
