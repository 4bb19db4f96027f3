"""Catching up on a backlog."""

from collections.abc import Iterator

from bench.file_memory import command, repeated
from bench.harness import duration, ratio, wanted


def table() -> Iterator[list[str]]:
    yield ["Rows", "`score`", "`follow`", "Share of `score`'s rate", "`follow`'s peak memory"]
    for millions in (5, 50):
        if not wanted(f"{millions * 10**6:,}"):
            continue
        path = repeated("ndjson", millions)
        rows, scoring, _ = command("score", str(path), "--format", "json")
        followed, following, peak = command(
            "follow", str(path), "--state", f"{path}.s{millions}", "--once"
        )
        assert followed == rows
        yield [
            f"{rows:,}",
            duration(scoring),
            duration(following),
            ratio(scoring / following),
            peak,
        ]
        path.unlink()
