"""Refusing labels that only all the rows together show to be misread.

The checks look at the finished counts, so the split into blocks, files and threads cannot matter.
Labels that were declared are taken as they are.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from streameval.accumulators.base import Accumulator, counted_labels
from streameval.analysis.models import metric_inputs
from streameval.errors import InputError, brief
from streameval.files.cells import markers, spelling
from streameval.files.cells.each_model import snapshots_by_model
from streameval.state.snapshot import Snapshot

_MANY_ROWS = 100
"""From here on, it is no accident if no true label is ever predicted."""
_MANY_ANSWERS = 1000
"""So many predicted labels that are never true may be free text, however short they are."""
_ANSWERS_PER_LABEL = 5
"""They must also outnumber the true labels by this factor."""
_MANY_PHRASES = 10
"""So many phrases are free text, even if other predictions are true labels."""
MOST_SHOWN = 5
"""How many groups of labels a message lists."""
_PHRASE = re.compile(r"\S+\s+\S+\s+\S|.{40}|.*[.!?\N{IDEOGRAPHIC FULL STOP}]$", re.DOTALL)
"""Text of three words, of 40 characters, or that ends as a sentence does."""
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[-_ ](?=[^\W\d_])")


class Sides(NamedTuple):
    """The labels that occur on each side of one model's rows."""

    true: set[Any]
    predicted: set[Any]
    rows: int

    @property
    def have_none_in_common(self) -> bool:
        return bool(self.true and self.predicted) and self.true.isdisjoint(self.predicted)


def check_labels(acc: Accumulator, keeps_case: bool = False) -> None:
    """Raise an InputError if the labels that were found cannot be what their writer meant.

    With `keeps_case`, the user has said that labels which differ in case are different labels.
    """
    task = acc.spec.task
    labels = counted_labels(acc)
    is_binary = task.name == "binary"
    is_spans = task.name == "spans"
    if is_binary:
        are_declared = len(task.declared) == 2
        declare = "name both with positive= and negative="
    elif is_spans:
        are_declared = bool(task.settings["tags"])
        declare = "declare the tags with tags="
    else:
        are_declared = False
        declare = "declare them with labels="
    if labels.fixed or are_declared:
        return

    texts = labels.tolist() if labels.is_text else []
    twins = [] if keeps_case else case_twins(texts)
    if twins:
        shown = ", ".join(map(brief, twins[:MOST_SHOWN]))
        join = "spell them alike" if is_spans else "pass ignore_case=True"
        raise InputError(
            f"some labels differ only in case: {shown}; if they are the same, {join}, and if not, "
            f"{declare}"
        )
    missing = [] if is_binary or is_spans else markers.among_numbers(texts)
    if missing:
        raise InputError(f"{markers.objection(missing[0])}; if not, declare just the numbers")
    names = acc.spec.model_names
    for place, sides in enumerate(sides_of(acc)):
        if acc.spec.is_partly_labelled:
            _refuse_marker_among_words(sides)
        # Shards that were read apart could not judge their markers.
        gaps = [] if acc.spec.task.name == "spans" else markers.among_numbers(sorted(sides.true))
        if gaps:
            raise InputError(f"{markers.objection(gaps[0])}; if not, leave it out with ignore=")
        problem = _free_text(sides) or _other_names(sides) or _other_spellings(sides)
        if problem:
            whose = f"model {brief(names[place])}: " if names else ""
            raise InputError(f"{whose}{problem}; if the labels are right as they are, {declare}")


def _refuse_marker_among_words(sides: Sides) -> None:
    """Refuse a true label such as NA that is never predicted, where labels may be absent."""
    for label in sorted(sides.true - sides.predicted):
        if spelling.may_mean_missing(label):
            raise InputError(
                f"the true label {brief(label)} may stand for no label; if so, leave those cells "
                "empty, and if it is a class, declare them all with labels="
            )


def case_twins(labels: Collection[str]) -> list[list[str]]:
    """Return the groups of labels that differ only in case."""
    by_folded = defaultdict(list)
    for label in labels:
        by_folded[label.casefold()].append(label)
    return [group for group in by_folded.values() if len(group) > 1]


def sides_of(acc: Accumulator) -> list[Sides]:
    """Return the sides of each model, or none if the task is binary or its labels are declared."""
    labels = counted_labels(acc)
    if acc.spec.task.name == "binary" or labels.fixed or not len(labels):
        return []
    return [_sides_of_model(model) for model in snapshots_by_model(acc)]


def _sides_of_model(model: Snapshot) -> Sides:
    inputs = metric_inputs(model)
    labels = inputs.labels.values
    outcomes = inputs.outcomes
    true = labels[outcomes.support > 0].tolist()
    predicted = labels[outcomes.predicted > 0].tolist()
    return Sides(set(true), set(predicted), model.rows)


def _free_text(sides: Sides) -> str | None:
    """Return a message if the predictions are answers in words, each of which became a class."""
    answers = [label for label in sides.predicted - sides.true if _kind(label) != "number"]
    if not sides.true or len(answers) < 2:
        return None
    phrases = list(filter(_PHRASE.match, answers))
    least_phrases = 2 if sides.have_none_in_common else max(_MANY_PHRASES, len(sides.true))
    are_phrases = len(phrases) >= max(least_phrases, len(answers) / 2)
    if are_phrases and any(_PHRASE.match(str(label)) for label in sides.true):
        are_phrases = False  # The classes themselves have long names.
    most_answers = max(_MANY_ANSWERS, sides.rows / 2, _ANSWERS_PER_LABEL * len(sides.true))
    if not (are_phrases or len(answers) > most_answers):
        return None
    overlap = ", and the two sides have no label in common" if sides.have_none_in_common else ""
    return (
        f"the predictions are free text, such as {brief(min(phrases or answers))}{overlap}; take "
        'the label out of each with extract=, and pass labels= and unknown="miss" to count the '
        "rest as wrong"
    )


def _other_names(sides: Sides) -> str | None:
    """Return a message if the two sides name the classes in different ways.

    A model may always give one wrong answer, or miss every row of a shard that has one class or
    a few of many numbered ones. Those results stand.
    """
    if not sides.have_none_in_common:
        return None
    true_kinds = set(map(_kind, sides.true))
    predicted_kinds = set(map(_kind, sides.predicted))
    if len(sides.true) > 1 and len(sides.predicted) > 1:
        are_numbers = true_kinds == predicted_kinds == {"number"}
        is_misread = sides.rows >= _MANY_ROWS or not are_numbers
    else:
        # One word in place of a number may be a model that declines to answer.
        has_ids = predicted_kinds == {"number"} or (
            true_kinds == {"number"} and len(sides.predicted) > 1
        )
        is_misread = has_ids and true_kinds.isdisjoint(predicted_kinds)
    if not is_misread:
        return None
    return (
        f"the true labels {brief(sorted(sides.true))} and the predictions "
        f"{brief(sorted(sides.predicted))} have no label in common; check the columns, and spell "
        "the true and predicted labels the same way"
    )


def _other_spellings(sides: Sides) -> str | None:
    """Return a message if a class is always written one way when true, and another if predicted."""
    only_true = {_normalized(label): label for label in sorted(sides.true - sides.predicted)}
    for label in sorted(sides.predicted - sides.true):
        true = only_true.get(_normalized(label))
        if true is not None and str(true).casefold() != str(label).casefold():
            return (
                f"the true label {brief(true)} is never predicted, but {brief(label)} is, so that "
                "class has no label in common; spell the true and predicted labels the same way"
            )
    return None


def _kind(label: Any) -> str:
    """Return "number", "word", or "code" for the likes of LABEL_3 and 007."""
    if markers.is_number(label):
        return "number"
    return "code" if any(map(str.isdigit, label)) else "word"


def _normalized(label: Any) -> str:
    """Return a label less leading zeros, quotes, a full stop and what stands between its words."""
    text = str(label).casefold().strip("'\"").removesuffix(".")
    return text.lstrip("0") if text.isdecimal() else _BETWEEN_WORDS.sub("", text)
