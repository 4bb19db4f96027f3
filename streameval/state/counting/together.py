"""Changing or reading several ledgers as one.

Each function takes them sorted by `id`. With one order of locking, no two threads can deadlock.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from streameval.state.counting.ledger import Ledger

T = TypeVar("T")


def while_locked(ledgers: Sequence[Ledger], work: Callable[[], T], first: int = 0) -> T:
    """Return the result of `work`, during which no other thread can use the ledgers."""
    with ledgers[first].lock:
        return work() if ledgers[first] is ledgers[-1] else while_locked(ledgers, work, first + 1)


def all_or_nothing(ledgers: Sequence[Ledger], work: Callable[[], object], first: int = 0) -> None:
    """Run `work`, which adds to each ledger at most once. If it raises, no ledger changes."""
    with ledgers[first].lock:
        if ledgers[first] is not ledgers[-1]:
            all_or_nothing(ledgers, work, first + 1)
            return
        is_accepted = False
        try:
            for ledger in ledgers:
                ledger.held = []
            work()
            is_accepted = True
            for ledger in ledgers:
                ledger.release(True)
        except BaseException:
            # Ctrl-C may come between two commits, and then the rest must follow.
            for ledger in ledgers:
                ledger.release(is_accepted)
            raise
