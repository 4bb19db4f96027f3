"""The flags that make the command fail, and their verdicts."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from math import nan
from typing import TYPE_CHECKING, Any

from streameval.accumulators import settings
from streameval.accumulators.cells import each_must_pass
from streameval.accumulators.handle import Handle
from streameval.errors import InputError, brief
from streameval.metrics import gaps
from streameval.metrics.arithmetic import ratio
from streameval.metrics.gates import Gate, split_end
from streameval.report import findings
from streameval.report.words import key_text
from streameval.sources.cells import spelling

if TYPE_CHECKING:
    from streameval.sources.cells.feeder import Outcome


def add_gates(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("gates, which exit with 1")
    several: dict[str, Any] = {"action": "append", "default": [], "metavar": "GATE"}
    group.add_argument("--require", **several, help='this must hold: "f1_macro>=0.8"')
    group.add_argument("--require-each", **several, help="this must, in every group and window")
    group.add_argument("--cross", action="store_true", help="judge each group in each window")
    group.add_argument("--last", type=int, metavar="N", help="judge only the newest N windows")
    group.add_argument("--expect-rows", type=int, metavar="N", help="N rows must be counted")
    group.add_argument(
        "--gaps", action="store_true", help="compare groups' selection and error rates"
    )
    group.add_argument("--reference", metavar="GROUP", help="the group that gaps are from")


class Measures:
    """The accumulator's metrics, and those that only the command has."""

    def __init__(self, arguments: Namespace, outcome: Outcome) -> None:
        self._arguments, (self._acc, self._skipped, self._labelling) = arguments, outcome
        asked = [*arguments.metric, *(Gate.parse(text).name for text in arguments.require)]
        is_asked = arguments.gaps or any(split_end(name)[0] in gaps.NAMES for name in asked)
        self.gaps = self._gaps() if is_asked or arguments.reference is not None else None

    @staticmethod
    def is_the_commands(name: str) -> bool:
        stem, end = split_end(name)
        return bool(end) or stem in ("skipped_share", "share_labelled", *gaps.NAMES)

    def value(self, name: str, is_gated: bool = False) -> float:
        (stem, end), skipped = split_end(name), sum(self._skipped.values())
        if name == "skipped_share":
            return float(ratio(skipped, skipped + self._acc.rows))
        if name == "share_labelled":
            if self._labelling is None:
                raise InputError("share_labelled needs unlabelled= or wait=")
            return float(self._labelling.overall()[name])
        if self.gaps and stem in gaps.NAMES:
            found = (
                self.gaps["intervals"][stem][end == "high"] if end else self.gaps["metrics"][stem]
            )
            return float(found)
        if name == "unanswered" and any(cause.endswith("prediction") for cause in self._skipped):
            return nan  # The rows that it would have counted are gone.
        return Handle(self._acc).measure(name, is_gated)

    def verdicts(self) -> Iterator[tuple[dict[str, Any], str]]:
        """Each gate as a report lists it, and what to say if it fails."""
        arguments, rows = self._arguments, self._acc.rows
        for gate in map(Gate.parse, arguments.require):
            value = self.value(gate.name, is_gated=True)
            entry = {"gate": str(gate), "passed": bool(gate.passes(value)), "value": value}
            if self.gaps and gate.metric in gaps.NAMES:
                entry["unjudged"] = self.gaps["left_out"][str(gate.metric).rpartition("_")[0]]
            yield entry, gate.failure(value)
        if (expected := arguments.expect_rows) is not None:
            entry = {"gate": f"rows={expected}", "passed": rows == expected, "value": rows}
            yield entry, f"expected {expected:,} rows, but counted {rows:,}"
        if arguments.last is not None:
            settings.whole("last", arguments.last)
            if not arguments.require_each:
                raise InputError("last= applies to --require-each")
        for gate in map(Gate.parse, arguments.require_each):
            if (sliced := Handle(self._acc).with_keys()) is None:
                raise InputError(
                    "--require-each needs groups or windows; make some with by= or time="
                )
            if self.is_the_commands(str(gate.metric)):
                raise InputError(f"{gate.metric} is of all the rows; test it with --require")
            Handle(self._acc).measure(gate.name)  # Checks the name, even if there are no cells.
            entry = each_must_pass(
                sliced, gate, arguments.cross, arguments.last, arguments.min_rows or 1
            )
            yield entry, findings.of_each(entry)

    def _gaps(self) -> dict[str, Any]:
        if (grouped := Handle(self._acc).with_keys("by")) is None:
            raise InputError("gaps are between groups; make some with by=")
        options: dict[str, Any] = {"min_rows": self._arguments.min_rows or 1}
        if (text := self._arguments.reference) is not None and grouped.rows:
            spellings = {text, key_text(spelling.key(text)), text.replace(",", " / ")}
            if not (found := [key for key in grouped if key_text(key) in spellings]):
                raise InputError(
                    f"--reference {brief(text)} is none of the groups, {brief(grouped.keys())}"
                )
            options["reference"] = found[0]
        return dict(grouped.gaps(**options))
