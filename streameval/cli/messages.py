"""Writing errors and warnings to standard error, with flags in place of Python's keywords."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

from streameval.report.text import printable

RENAMED_KEYWORDS = {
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
"""The keywords whose flags have other names."""

_OTHER_KEYWORDS = (
    "labels|positive|negative|ignore|threshold|scores|top_k|curves|calibration|ranking|max_bins|"
    "truth|id|ids|on_bad_row|ignore_case|encoding|by|time|every|keep|unit|max_groups|tags|scheme|"
    "where|unknown|extract|time_format|sheet|timezone|against|cluster|over|bins|last|cross|"
    "max_levels|repeated|unlabelled|wait|rotated|truth_rotated|kafka_config|columns|records|"
    "allow_overlap|pair_by_row|require_each|alarm_reference|alarm_horizon|"
    "pairwise|hinge|count|"
    "nan|state|once|if_rewritten|reset_reference|prometheus|lower_is_positive|risk_coverage"
)

_PYTHON_WORDS = rf"""
    (?:curves|ranking)="(?P<variant>pairwise|graded)"
    | (?<![^\s(])(?P<keyword>{"|".join(RENAMED_KEYWORDS)}|{_OTHER_KEYWORDS})=
        (?![^\s'"]*(?:/|\.[A-Za-z]))  # A path such as by=eu/ or by=eu.csv is no keyword.
        (?:True|"(?P<word>\w+)"(?:\ or\ "(?P<other_word>\w+)")?|(?=(?P<value>[\w'\[-])))?
    | use\ (?P<task>Binary|Multiclass|Multilabel)\b
    | (?P<jackknife>use\ se\.Jackknife)
    | (?P<scores>pass\ the\ scores\ as\ y_score)
"""

_USER_TEXT = r"""
    (?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)  # A quoted value.
    | (?<=\w)\[[^\]]*\]  # The label in a name such as recall[cat].
"""


def say(level: str, message: str, is_plain: bool = False, typed: Iterable[str] = ()) -> None:
    """Print a message, with flags in place of its keywords unless it `is_plain` and has none.

    The user's own text is left as it is. That is what the message quotes, the paths that it names,
    and any of the words that were `typed` on the command line.
    """
    if not is_plain:
        message = _with_flags(message, typed)
    print(f"streameval: {level}: {printable(message)}", file=sys.stderr)


def _with_flags(message: str, typed: Iterable[str]) -> str:
    lookalikes = [word for word in typed if re.search(r"\w=.", word) and word in message]
    # The user's text is matched too, so that the search passes over whatever is inside it.
    pattern = "|".join([*map(re.escape, lookalikes), _PYTHON_WORDS, _USER_TEXT])
    return re.sub(pattern, _as_flag, message, flags=re.VERBOSE)


def _as_flag(match: re.Match[str]) -> str:
    """Return the command's words for Python's, or the user's text as it is."""
    if match["variant"]:
        return f"--{match['variant']}"
    keyword = match["keyword"]
    if keyword:
        flag = "--" + RENAMED_KEYWORDS.get(keyword, keyword).replace("_", "-")
        if match["other_word"]:
            return f"{flag} {match['word']} or {match['other_word']}"
        if match["word"]:
            return f"{flag} {match['word']}"
        if match["value"]:
            return f"{flag} "  # The value follows the match.
        return flag
    if match["task"]:
        return f"use --task {match['task'].lower()}"
    if match["jackknife"]:
        return "use --jackknife, or --cluster COL"
    if match["scores"]:
        return "add --score COLUMN"
    return match[0]
