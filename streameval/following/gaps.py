"""The places where a follower may have missed rows, and how a feed reports them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from streameval.state.provenance import LogGap


class Gaps:
    """The gaps of all of a follower's sources. They are saved with the read positions."""

    def __init__(self, accepts_new_ones: bool, announce: Callable[[str], None]) -> None:
        self.recorded: tuple[LogGap, ...] = ()
        self._accepts_new_ones = accepts_new_ones
        self._announce = announce

    def record(self, source: str, reason: str) -> None:
        """Note a gap. Accepting an earlier one with the same reason does not cover it."""
        gap = LogGap(source, reason, self._accepts_new_ones)
        if gap not in self.recorded:
            self.recorded += (gap,)
        self._announce(reason)

    def withdraw(self, source: str, reason: str) -> None:
        """Remove a gap whose rows have been accounted for after all."""
        self.recorded = tuple(
            gap for gap in self.recorded if (gap.source, gap.reason) != (source, reason)
        )


@dataclass
class Notices:
    """What one feed tells its follower, besides rows."""

    source: str
    gaps: Gaps
    warn: Callable[[str], None]
    temporary_gaps: tuple[str, ...] = ()
    """The reasons of the gaps that will be withdrawn if their rows turn up."""

    def record_gap(self, reason: str) -> None:
        """Note a gap in this feed's source."""
        self.gaps.record(self.source, reason)

    def set_temporary_gaps(self, reasons: Iterable[str]) -> None:
        """Record the temporary gaps that are new, and withdraw those that no longer hold."""
        before = self.temporary_gaps
        self.temporary_gaps = tuple(reasons)
        for reason in before:
            if reason not in self.temporary_gaps:
                self.gaps.withdraw(self.source, reason)
        for reason in self.temporary_gaps:
            if reason not in before:
                self.record_gap(reason)
