"""Peak memory of the command, as the file grows tenfold."""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from bench.files import written, written_hive, written_mixed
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
    return (
        json.loads(ran.stdout)["rows"],
        seconds,
        f"{int(ran.stderr.split()[-1]) * 1024 / 1e6:.0f} MB",
    )


def repeated(suffix: str, millions: int, sample: Path | None = None) -> Path:
    """`sample` has a million rows."""
    path = sample or Path(written(suffix, 1_000_000))
    text = path.read_bytes()
    body = text.partition(b"\n")[2] if suffix == "csv" else text
    with path.open("ab") as file:
        file.writelines([body] * (millions - 1))
    return path


INPUTS = {
    "CSV of labels": (lambda times: repeated("csv", 28 * times), ""),
    "CSV with scores, weights, groups and times": (
        lambda times: repeated("csv", 10 * times, written_mixed(1_000_000)),
        "--task binary --no-curves --score score --weight weight --by region --time time"
        " --every 1d",
    ),
    "Hive folders of 1,000-row files": (lambda times: written_hive(2000 * times), "--by region"),
}


def table() -> Iterator[list[str]]:
    yield ["Input", "Rows", "Time", "Peak memory"]
    for (name, (write, flags)), times in product(INPUTS.items(), (1, 10)):
        if wanted(name):
            path = write(times)
            rows, seconds, peak = command("score", str(path), "--format", "json", *flags.split())
            yield [name, f"{rows:,}", duration(seconds), peak]
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
