"""Changing or reading several ledgers as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from streameval.state.counting.ledger import Ledger

T = TypeVar("T")


def while_locked(ledgers: Sequence[Ledger], work: Callable[[], T]) -> T:
    """Return the result of `work`, during which no other thread can use the ledgers."""
    # With one order for all callers, no two can wait for each other.
    return _holding_locks(sorted(ledgers, key=id), work)


def all_or_nothing(ledgers: Sequence[Ledger], work: Callable[[], object]) -> None:
    """Run `work`, which adds to each ledger at most once. If it raises, no ledger changes."""

    def attempt() -> None:
        is_accepted = False
        try:
            for ledger in ledgers:
                ledger.hold()
            work()
            is_accepted = True
            for ledger in ledgers:
                ledger.release(True)
        except BaseException:
            # Ctrl-C may come between two commits, and then the rest must follow.
            for ledger in ledgers:
                ledger.release(is_accepted)
            raise

    while_locked(ledgers, attempt)


def _holding_locks(ledgers: list[Ledger], work: Callable[[], T]) -> T:
    if not ledgers:
        return work()
    with ledgers[0].lock:
        return _holding_locks(ledgers[1:], work)
