"""A full report on 10,000 groups of about 100 rows, as text and as a dict."""

from collections.abc import Callable, Iterator

import streameval as se
from bench.harness import Prepared, duration, keys, labels, median_seconds, scored, short, wanted

GROUPS = 10_000
ROWS = 100 * GROUPS
TARGET_SECONDS = 1.0


def multiclass() -> se.Grouped:
    return se.Grouped(se.Multiclass(10)).update(*labels(ROWS, 10), by=keys(ROWS, GROUPS))


def binary() -> se.Grouped:
    true, scores = scored(ROWS)
    return se.Grouped(se.Binary()).update(true, y_score=scores, by=keys(ROWS, GROUPS))


def reported(grouped: se.Grouped) -> None:
    report = grouped.report()
    assert str(report)
    assert len(report.to_dict()["groups"]) == GROUPS


FILLED: dict[str, Callable[[], se.Grouped]] = {
    "Report on 10,000 groups, 10 classes": multiclass,
    "Report on 10,000 groups, default Binary with scores": binary,
}


def table() -> Iterator[list[str]]:
    yield ["Work", "Time", "Target"]
    for work in filter(wanted, FILLED):
        # Filled afresh each time, so that no run gains from what an earlier read worked out.
        seconds = median_seconds(Prepared(FILLED[work], reported))
        yield [work, duration(seconds) + short(seconds <= TARGET_SECONDS), duration(TARGET_SECONDS)]
