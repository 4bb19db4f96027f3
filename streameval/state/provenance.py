"""What a state knows about its rows besides their counts: where they are from, and what is absent.

It is saved and merged with the counts, so every reader of a state reaches the same verdict.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

from streameval.state.all_predictions import AllPredictions
from streameval.state.contents import Contents
from streameval.state.labelling import Labelling
from streameval.words import counted

ESTIMATE = "estimate"
"""The value of the option `unlabelled` under which predictions count without their labels."""

_MOST_GAPS_NAMED = 3


def causes_in_words(skipped: Mapping[str, int]) -> str:
    """Return how many rows were skipped for each cause, and the remedy if an option is one."""
    causes = ", ".join(f"{cause}: {rows:,}" for cause, rows in sorted(skipped.items()))
    if "bad time" in skipped:
        causes += "; to read dates such as 01/02/2024, count the rows afresh with --time-format"
    return causes


class LogGap(NamedTuple):
    """A place where a follower may have missed rows."""

    source: str
    reason: str
    accepted: bool = False


class Waiting(IntEnum):
    """How predictions that still lack a label affect results. A merge takes the highest."""

    ACCEPTED = 0
    """They are left out, as the user asked."""
    UNTIL_DEADLINE = 1
    """Gates leave out the windows in which some wait."""
    UNTIL_ASSUMED = 2
    """A label is assumed at the deadline. So the headline values leave out those windows too."""
    FOR_EVER = 3
    """They have no deadline, so gates are inconclusive while any wait."""

    @classmethod
    def of(cls, has_deadline: bool, unlabelled: object) -> Waiting:
        """Return the rule for a run, given its `unlabelled` option, or None if it had none."""
        if not has_deadline:
            return cls.FOR_EVER if unlabelled is None else cls.ACCEPTED
        if unlabelled in (None, "error", "skip", ESTIMATE):
            return cls.UNTIL_DEADLINE
        return cls.UNTIL_ASSUMED


@dataclass(frozen=True)
class Provenance:
    skipped: Mapping[str, int] = field(default_factory=dict)
    """Bad rows that were left out, by cause."""
    skips_are_accepted: bool = True
    """False if some were left out by a follower's default, and not at the user's request."""
    labelling: Labelling | None = None
    waiting: Waiting = Waiting.ACCEPTED
    log_gaps: tuple[LogGap, ...] = ()
    contents: Contents = field(default_factory=Contents)
    unlabelled_are_accepted: bool = True
    """False if predictions with no label are left out by a follower's default."""
    predictions: AllPredictions | None = None
    """Every prediction, if the counts have only those with a label. Read it from the snapshot."""

    @classmethod
    def from_saved(cls, extras: Mapping[str, Any]) -> Provenance:
        """Return what a saved header's extras hold. Raises ValueError or TypeError if damaged."""
        if not extras:
            return UNKNOWN
        skipped = extras.get("skipped", {})
        if not isinstance(skipped, dict) or not all(type(n) is int for n in skipped.values()):
            raise ValueError("its record of skipped rows is damaged")
        labelling = Labelling.from_saved(extras["labelling"]) if "labelling" in extras else None
        caveats = extras.get("caveats") or _caveats_of_release_1(extras, labelling)
        gaps = [
            LogGap(str(source), str(reason), bool(accepted))
            for source, reason, accepted in caveats["log_gaps"]
        ]
        return cls(
            skipped=skipped,
            skips_are_accepted=bool(caveats["skips_are_accepted"]),
            labelling=labelling,
            waiting=Waiting[caveats["waiting"]],
            log_gaps=tuple(gaps),
            contents=Contents.from_saved(extras),
            unlabelled_are_accepted=bool(caveats.get("unlabelled_are_accepted", True)),
        )

    def saved(self) -> dict[str, Any]:
        """Return the extras of a saved header. What is empty is left out."""
        extras = {"skipped": dict(sorted(self.skipped.items())), **self.contents.saved()}
        extras = {name: value for name, value in extras.items() if value}
        if self.labelling is not None:
            extras["labelling"] = self.labelling.saved()
        if self.skipped or self.labelling is not None or self.log_gaps:
            extras["caveats"] = {
                "skips_are_accepted": self.skips_are_accepted,
                "waiting": self.waiting.name,
                "log_gaps": self.log_gaps,
            }
            if not self.unlabelled_are_accepted:
                extras["caveats"]["unlabelled_are_accepted"] = False
        return extras

    def __add__(self, other: Provenance) -> Provenance:
        if other is UNKNOWN:
            return self
        both = (self, other)
        return Provenance(
            skipped=Counter(self.skipped) + Counter(other.skipped),
            skips_are_accepted=all(each.skips_are_accepted or not each.bad_rows for each in both),
            labelling=Labelling.sum([self.labelling, other.labelling]),
            waiting=max(self.waiting, other.waiting),
            log_gaps=tuple(sorted({*self.log_gaps, *other.log_gaps})),
            contents=self.contents | other.contents,
            unlabelled_are_accepted=not (self.unaccepted_unlabelled or other.unaccepted_unlabelled),
            predictions=self._predictions_with(other),
        )

    def _predictions_with(self, other: Provenance) -> AllPredictions | None:
        if self.predictions and other.predictions:
            return self.predictions.plus(other.predictions)
        lacking = other if self.predictions else self
        if lacking.labelling and lacking.labelling.total("predictions"):
            return None
        return self.predictions or other.predictions

    @property
    def skipped_rows(self) -> int:
        return sum(self.skipped.values())

    @property
    def uncounted(self) -> dict[str, int]:
        """The rows that were read but not counted, by cause: bad ones, and overdue predictions."""
        causes = dict(self.skipped)
        if self.labelling and (overdue := self.labelling.total("overdue_predictions")):
            causes["read after their wait had ended"] = overdue
        return causes

    @property
    def uncounted_rows(self) -> int:
        return sum(self.uncounted.values())

    @property
    def bad_rows(self) -> int:
        """The rows that the counts or `predictions` lack. One that both lack is taken twice."""
        skipped = self.predictions.skipped if self.predictions else {}
        return self.uncounted_rows + sum(skipped.values())

    @property
    def has_unaccepted_skips(self) -> bool:
        return bool(self.uncounted_rows) and not self.skips_are_accepted

    @property
    def unaccepted_unlabelled(self) -> int:
        """The predictions that were left out for want of a label, without the user's consent."""
        if self.unlabelled_are_accepted or not self.labelling:
            return 0
        return self.labelling.total("unlabelled")

    @property
    def waiting_rows(self) -> int:
        return self.labelling.overall()["waiting"] if self.labelling else 0

    def of_a_part(self) -> Provenance:
        """Return that of a group or window. The parts of one file may be added up again."""
        return self if self is UNKNOWN else replace(self, contents=Contents(), predictions=None)

    def accepting(self, gaps: bool, skipped_rows: bool) -> Provenance:
        accepted = self
        if gaps:
            log_gaps = tuple(gap._replace(accepted=True) for gap in self.log_gaps)
            accepted = replace(accepted, log_gaps=log_gaps)
        if skipped_rows:
            accepted = replace(accepted, skips_are_accepted=True)
        return accepted

    def doubts(self, gated: Collection[str], has_windows: bool, has_one_label: bool) -> list[str]:
        """Return why no gate can pass on these rows, each reason with its remedy.

        `gated` names the metrics that have gates, since one on `skipped_share` or `share_labelled`
        says how many absent rows the user will put up with. `has_one_label` says that many rows
        were counted, and all have the same true label.
        """
        doubts = self.doubts_from_gaps()
        if self.has_unaccepted_skips and "skipped_share" not in gated:
            causes = causes_in_words(self.uncounted)
            doubts.append(
                f"{counted(self.uncounted_rows, 'bad row')} could not be counted ({causes}); limit "
                "their share with a gate on skipped_share, or accept them with --on-bad-row skip "
                "or accept(skipped_rows=True)"
            )
        if self.labelling:
            doubts += self._doubts_from_unmatched_ids(self.labelling)
        if has_one_label and self.unaccepted_unlabelled:
            doubts.append(
                "every label received is the same, and the metrics leave out "
                f"{counted(self.unaccepted_unlabelled, 'prediction')} that got none; if no label "
                "means another class, name it with --unlabelled LABEL and start a new --state, or "
                "else accept this with --unlabelled skip"
            )
        if self.labelling and self.waiting is Waiting.UNTIL_DEADLINE:
            doubts += self._doubts_from_silence(self.labelling)
        if self.waiting is Waiting.ACCEPTED or "share_labelled" in gated or not self.waiting_rows:
            return doubts
        still_waiting = f"labels are still due for {counted(self.waiting_rows, 'prediction')}"
        if self.waiting is Waiting.FOR_EVER:
            doubts.append(
                f"{still_waiting}, and early labels are a biased sample, because some outcomes "
                "are reported sooner than others; set a deadline with "
                "--wait, add a gate on share_labelled, or accept it with --unlabelled skip"
            )
        elif not has_windows:
            doubts.append(
                f"{still_waiting}; call closed() to judge only the windows that no longer wait for "
                "labels"
            )
        return doubts

    @staticmethod
    def _doubts_from_unmatched_ids(labelling: Labelling) -> list[str]:
        # A label may come before its prediction, so only those whose wait has ended are judged.
        expired = labelling.total("expired_labels")
        matched = labelling.total("labelled") + labelling.total("labels_of_rows_left_out")
        if matched:
            return []
        if not expired:
            if not labelling.total("assumed"):
                return []
            return [
                "no label has matched a prediction, so every true label is assumed; check "
                "that the predictions and the labels spell their ids in the same way"
            ]
        return [
            "no label has ever matched a prediction, and the wait of "
            f"{counted(expired, 'label')} has ended; the ids may be spelled differently, as "
            "001 and 1 are, so write them in the same way and start a new --state"
        ]

    @staticmethod
    def _doubts_from_silence(labelling: Labelling) -> list[str]:
        predictions = labelling.predictions_since_labels_stopped()
        if not predictions:
            return []
        return [
            f"labels have stopped, as none came for the {counted(predictions, 'prediction')} "
            "of the newest closed windows; check their source, or give them more time with "
            "--wait"
        ]

    def doubts_from_gaps(self) -> list[str]:
        gaps = [gap for gap in self.log_gaps if not gap.accepted]
        if not gaps:
            return []
        named = "; ".join(gap.reason for gap in gaps[:_MOST_GAPS_NAMED])
        return [
            f"rows may be missing, as the log has {counted(len(gaps), 'gap')} ({named}); to judge "
            "the rows that were read, use --accept-gaps or accept(gaps=True)"
        ]


UNKNOWN = Provenance()
"""That of rows that were given to `update`."""


def _caveats_of_release_1(extras: Mapping[str, Any], labelling: Labelling | None) -> dict[str, Any]:
    """Work out the caveats of a state that releases 1.0 and 1.1 saved without them."""
    follower = extras.get("follow")
    if isinstance(follower, dict):
        options = dict(follower.get("options", {}))
        unlabelled = options.get("unlabelled")
        # The default was saved as "skip", so that value does not show the user's consent.
        consent = None if unlabelled == "skip" else unlabelled
        if consent == ESTIMATE:  # Those releases took it for a label.
            consent = f"assume:{ESTIMATE}"
        waiting = Waiting.of(options.get("wait") is not None, consent)
    elif labelling and labelling.total("assumed"):
        waiting = Waiting.UNTIL_ASSUMED
    else:
        waiting = Waiting.UNTIL_DEADLINE if labelling else Waiting.ACCEPTED
    return {
        "skips_are_accepted": follower is None,
        "unlabelled_are_accepted": follower is None,
        "waiting": waiting.name,
        "log_gaps": [],
    }
