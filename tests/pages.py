"""Running the examples in a page of the manual, by the rules in docs/architecture.md."""

import contextlib
import doctest
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from streameval.cli.main import main

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"

_BLOCK = re.compile(r"^(?:<!-- (\w+): (.+?) -->\n)?```(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


class Block(NamedTuple):
    """A fenced block. `mark` and `name` are from a comment above it, such as `file: rows.csv`."""

    mark: str
    name: str
    language: str
    text: str


def blocks_in(page):
    return [Block(*found) for found in _BLOCK.findall(page.read_text())]


def check_printed(shown, printed, source):
    """In what is `shown`, three dots stand for any text. Spaces that end a line do not count."""
    shown, printed = (re.sub(r" +$", "", text, flags=re.M).strip() for text in (shown, printed))
    matches = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
    assert matches, f"{source}\nThe page shows:\n{shown}\nIt printed:\n{printed}"


def run(page):
    """Run a page's blocks in order, in the current folder. They share their names and files."""
    names = {}
    for block in blocks_in(page):
        if block.mark == "file":
            Path(block.name).write_text(block.text)
        elif block.mark == "from":
            assert block.text in (EXAMPLES / block.name).read_text(), f"not in {block.name}"
        elif block.language == "pycon":
            names = _run_python(block.text, names, page)
        elif block.language == "console":
            _run_commands(block.text)
        else:
            is_a_command = block.language == "sh" and re.search("^streameval", block.text, re.M)
            is_an_example = is_a_command or block.language == "python"
            assert not is_an_example, f"no test runs this:\n{block.text}"


def _run_python(text, names, page):
    example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
    failures = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
    runner.run(example, out=failures.append, clear_globs=False)
    assert not failures, "".join(failures)
    return example.globs


def _run_commands(text):
    """A command must succeed, unless `echo $?` follows it. Output that is shown must match."""
    status = 0
    context = ""
    for line, shown in _COMMAND.findall(text):
        program, *arguments = shlex.split(line.replace("\\\n", " "))
        if [program, *arguments] == ["echo", "$?"]:
            check_printed(shown, str(status), context)
            status = 0
            continue
        assert status == 0, context
        status, printed = _run_command(program, arguments, line)
        context = f"{line}\n{printed}"
        if shown.strip():
            check_printed(shown, printed, line)
    assert status == 0, context


def _run_command(program, arguments, line):
    """Return the exit status, and all that a terminal would show."""
    if program == "streameval" and not {"|", ">", ">>"} & set(arguments):
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            try:
                status = main(arguments)
            except SystemExit as stop:
                status = stop.code
        return status, printed.getvalue()
    path = f'PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"'
    done = subprocess.run(
        ["bash", "-c", f"{path}; exec 2>&1; {line}"], stdout=subprocess.PIPE, text=True, check=False
    )
    return done.returncode, done.stdout
