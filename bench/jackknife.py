"""What the jackknife costs, beside the same task without it."""

from collections.abc import Iterator

import streameval as se
from bench.harness import duration, keys, labels, medians_in_turns, ratio, short, wanted


def table() -> Iterator[list[str]]:
    yield ["10M rows, to an interval of macro F1", "With", "Without", "Times as long", "Target"]
    rows, template = labels(10_000_000, 10), se.Multiclass(10)
    for work, ids in (("A million clusters", keys(10_000_000, 1_000_000)), ("No clusters", None)):
        if wanted(work):
            jobs = {
                "with": lambda ids=ids: se.Jackknife(template).update(*rows, cluster=ids),
                "without": lambda: template.empty_like().update(*rows),
            }
            timed = {name: lambda job=job: job().interval("f1_macro") for name, job in jobs.items()}
            ours, plain = medians_in_turns(timed).values()
            cost = ratio(ours / plain) + short(ours / plain <= 4)
            yield [work, duration(ours), duration(plain), cost, "at most 4x"]
