"""Writing errors and warnings to standard error, with flags in place of Python's keywords."""

from __future__ import annotations

import re
import sys

from streameval.report.text import printable

_RENAMED = {
    "y_true": "true",
    "y_pred": "pred",
    "pred_a": "pred",
    "pred_b": "pred",
    "y_score": "score",
    "score_a": "score",
    "score_b": "score",
    "sample_weight": "weight",
    "alarms": "alarm",
}
_KEYWORDS = (
    "labels|positive|negative|ignore|threshold|scores|top_k|curves|calibration|ranking|max_bins|"
    "truth|ids?|on_bad_row|ignore_case|encoding|by|time|every|keep|unit|max_groups|tags|scheme|"
    "where|unknown|extract|time_format|sheet|timezone|against|cluster|over|bins|last|cross|"
    "max_levels|repeated|unlabelled|wait|rotated|truth_rotated|kafka_config|columns|records|"
    "allow_overlap|pair_by_row|require_each|alarm_reference|alarm_horizon"
)
_PYTHON_WORDS = re.compile(
    rf"""
    (?<![\w'/])(?P<keyword>{"|".join(_RENAMED)}|{_KEYWORDS})=
        (?![^\s'"]*/)  # A folder such as by=eu/ is no keyword.
        (?:True|"(?P<word>\w+)"|(?=(?P<value>[\w'\[-])))?
    | use\ (?P<task>Binary|Multiclass|Multilabel)\b
    | (?P<jackknife>use\ se\.Jackknife)
    | (?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")  # What is quoted is the user's own text.
    """,
    re.VERBOSE,
)


def say(level: str, message: str, is_plain: bool = False) -> None:
    """Print a message. One that `is_plain` has no keywords, and is left as it is."""
    if not is_plain:
        message = _PYTHON_WORDS.sub(_in_the_commands_words, message)
    print(f"streameval: {level}: {printable(message)}", file=sys.stderr)


def _in_the_commands_words(found: re.Match[str]) -> str:
    if keyword := found["keyword"]:
        flag = "--" + _RENAMED.get(keyword, keyword).replace("_", "-")
        if found["word"] or found["value"]:
            return f"{flag} {found['word'] or ''}"
        return flag
    if found["task"]:
        return f"use --task {found['task'].lower()}"
    if found["jackknife"]:
        return "use --jackknife, or --cluster COL"
    return found[0]
