"""Peak memory of the command, as the file grows tenfold."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from bench.files import written
from bench.harness import duration, wanted

# The process reads its own peak: the one that wait4 reports includes its parent's.
_MEASURED = """
import sys
from streameval.cli.main import main
main(sys.argv[1:])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr)
"""


def command(*arguments: str) -> tuple[int, float, str]:
    """The rows that it counted, its seconds, and its peak memory."""
    start = time.perf_counter()
    ran = subprocess.run(
        [sys.executable, "-c", _MEASURED, *arguments], capture_output=True, check=True
    )
    seconds = time.perf_counter() - start
    return json.loads(ran.stdout)["rows"], seconds, f"{int(ran.stderr) * 1024 / 1e6:.0f} MB"


def repeated(suffix: str, millions: int) -> Path:
    path = Path(written(suffix, 1_000_000))
    text = path.read_bytes()
    body = text.partition(b"\n")[2] if suffix == "csv" else text
    with path.open("ab") as file:
        file.writelines([body] * (millions - 1))
    return path


def table() -> Iterator[list[str]]:
    yield ["CSV", "Rows", "Time", "Peak memory"]
    for millions in (28, 280):
        if not wanted(f"{millions * 10**6:,}"):
            continue
        path = repeated("csv", millions)
        rows, seconds, peak = command("score", str(path), "--format", "json")
        yield [f"{path.stat().st_size / 1e6:,.0f} MB", f"{rows:,}", duration(seconds), peak]
        path.unlink()
