"""The verdicts on gates and alarms, in words."""

from __future__ import annotations

from collections.abc import Sequence
from math import isnan
from typing import Any

from streameval.metrics.gates import FEW_ROWS, THIN, Gate
from streameval.metrics.verdicts import FAILED, INCONCLUSIVE, PASSED, Verdict, overall
from streameval.words import cell_text, counted, rounded, some_of

_MOST_NAMED = 5


def heading(verdicts: Sequence[Verdict]) -> str:
    """Return the outcome of all the gates and alarms, such as "Failed: 1 of 2 gates"."""
    alarms = sum("alarm" in verdict for verdict in verdicts)
    if alarms == len(verdicts):
        noun = "alarm"
    elif alarms == 0:
        noun = "gate"
    else:
        noun = "check"
    everything = counted(len(verdicts), noun)
    outcome = overall(verdicts)
    if outcome != PASSED:
        how_many = sum(verdict["verdict"] == outcome for verdict in verdicts)
        return f"{outcome.capitalize()}: {how_many} of {everything}"
    if any(verdict.get("unjudged") for verdict in verdicts):
        return f"Passed: {everything}, with some groups or windows not judged"
    return f"Passed: {everything}"


def sentence(verdict: Verdict) -> str:
    """Return what a report says of one gate or alarm."""
    return " ".join([f"{_outcome(verdict)}.", *_within_chance(verdict), *cautions_in(verdict)])


def _within_chance(verdict: Verdict) -> list[str]:
    """Return a sentence on any groups or windows that pass only by Holm's correction."""
    cells = verdict.get("within_chance")
    if not cells:
        return []
    gate = Gate.parse(verdict["gate"])
    verb = "is" if len(cells) == 1 else "are"
    side = "under" if gate.is_floor else "over"
    return [
        f"Note that {_some_cells(cells, gate.bound)} {verb} {side} the bound, but within chance "
        f"for {verdict['cells']:,} {verdict['split_into']}."
    ]


def why_not_passed(verdict: Verdict) -> str:
    """Return what an error says of a gate or alarm that failed or is inconclusive."""
    if verdict["verdict"] != FAILED or "value" not in verdict:
        return _outcome(verdict)
    if isinstance(verdict["value"], int):
        expected = int(verdict["gate"].partition("=")[2])
        return f"expected {expected:,} rows, but counted {verdict['value']:,}"
    return f"{verdict['gate']}, but {_value(verdict)}"


def cautions_in(verdict: Verdict) -> list[str]:
    """Return sentences on what a verdict left out, or on why it deserves a second look."""
    cautions = []
    if verdict.get("unjudged"):
        cautions.append(f"Not judged: {_some_cells(verdict['unjudged'])}.")
    if "note" in verdict:
        cautions.append(verdict["note"])
    return cautions


def _outcome(verdict: Verdict) -> str:
    """Return a clause that says whether a gate holds or an alarm is raised, and where."""
    name = verdict["gate"] if "gate" in verdict else f"The alarm on {verdict['alarm']}"
    outcome = verdict["verdict"]
    if outcome == INCONCLUSIVE:
        so_far = ""
        if not isnan(verdict.get("value", float("nan"))):
            so_far = f" ({_value(verdict)})"
        return f"{name} is inconclusive{so_far}: {'; and '.join(verdict['doubts'])}"
    if "alarm" in verdict:
        return f"{name} is {'raised' if outcome == FAILED else 'not raised'}"
    if "found" in verdict:
        if outcome == FAILED:
            return f'The gate "{name}" fails: {some_of(verdict["found"], _MOST_NAMED)}'
        return f'The gate "{name}" holds'
    if "cells" not in verdict:
        return f"{name} {'fails' if outcome == FAILED else 'holds'}: {_value(verdict)}"

    scope = ""
    if verdict.get("is_difference"):
        scope += ", as B minus A"
    if "closed_rows" in verdict:
        scope += ", counting closed windows only"
    noun = verdict["split_into"]
    if verdict["cells"] == 1:
        noun = " ".join(word.removesuffix("s") for word in noun.split())
    cells = f"{verdict['cells']:,} {noun}{scope}"
    if outcome == FAILED:
        failing = verdict["failing"]
        worst = _some_cells(failing, Gate.parse(name).bound)
        return f"{name} fails in {len(failing):,} of {cells}: {worst}"
    judged = " that could be judged" if verdict["unjudged"] else ""
    return f"{name} holds in all {verdict['split_into']}{judged} ({verdict['held']:,}){scope}"


def _value(verdict: Verdict) -> str:
    """Return a clause that gives a gate's value, such as "it is 0.75"."""
    value = verdict["value"]
    if isinstance(value, int):
        return f"it is {value:,}"
    subject = "the difference, B minus A," if verdict.get("is_difference") else "it"
    text = f"{subject} is {rounded(value, Gate.parse(verdict['gate']).bound)}"
    if "closed_rows" in verdict:
        text += f" on the {counted(verdict['closed_rows'], 'row')} of closed windows"
    return text


def _some_cells(cells: Sequence[dict[str, Any]], bound: float = float("nan")) -> str:
    """Return the first few groups or windows, each with its value or why it has none."""

    def shown(cell: dict[str, Any]) -> str:
        about = [cell.get("reason") or rounded(cell["value"], bound)]
        if "labelled_rows" in cell:
            if cell.get("reason") == THIN:
                about = [f"passes, but needs {FEW_ROWS} labelled rows"]
            about.append(f"{cell['labelled_rows']:,} of {counted(cell['rows'], 'row')} labelled")
        elif cell.get("reason") == THIN:
            about = [f"passes, but needs {FEW_ROWS} rows and has {cell['rows']:,}"]
        elif cell["rows"]:
            about.append(counted(cell["rows"], "row"))
        return f"{cell_text(cell)} ({', '.join(about)})"

    return some_of(list(map(shown, cells)), _MOST_NAMED, "; ")
