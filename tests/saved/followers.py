"""The followers in v1.1-follow and v2-follow, and the made-up logs that they read.

`python tests/saved/followers.py FOLDER NAME...` saves them with the streameval on the path.
Released files are never rewritten, since every later release must resume them.
"""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

DAYS_SAVED = 6
ROWS_A_DAY = 12
LATE = "--truth t --id id --task binary --score score"
FLAGS = {
    "assumed": f"{LATE} --by region --time ts --every day --wait 3d --unlabelled 0",
    "csv": f"{LATE} --time ts --every day --wait 3d --repeated first --where region=north",
    "no_wait": LATE,
    "plain": "--true guess --pred guess_too --by region --time ts --every day",
}
# The followers in v2-follow, whose states also hold their gates and other options.
FLAGS_WITH_CHECKS = {
    "checked": (
        f"{LATE} --by region --time ts --every day --wait 3d --on-bad-row skip --metric fnr "
        "--require recall>=0.9 --require-each accuracy>=0.8 --cross --last 2 --min-rows 2 "
        "--gaps --reference north --alarm accuracy>=0.95 --alarm-horizon 400 --format json"
    ),
    "estimated": (
        f"{LATE} --by region --time ts --every day --wait 3d --unlabelled estimate "
        "--require accuracy>=0.9 --alarm accuracy>=0.95 --format json"
    ),
    "drift": (
        f"{LATE} --by region --time ts --every day --wait 3d --unlabelled 0 "
        "--require accuracy>=0.9 --alarm drift --alarm-reference 5 --format json"
    ),
}


def predictions(day):
    for n in range(day * ROWS_A_DAY, (day + 1) * ROWS_A_DAY):
        yield {
            "id": f"r{n}",
            "ts": 1_700_006_400 + n * 86_400 // ROWS_A_DAY,
            "score": n * 37 % 101 / 100,
            "region": "north" if n % 3 else "south",
            "guess": n % 4,
            "guess_too": n % 3,
        }


def labels(day):
    """Some come a day early, some a day late, some never, and some are corrected."""
    for n in range(max(day - 2, 0) * ROWS_A_DAY, (day + 2) * ROWS_A_DAY):
        delay = day - n // ROWS_A_DAY
        if delay == n % 4 - 1 and delay < 2:
            yield {"id": f"r{n}", "label": n % 5 % 2}
        elif delay == 2 and n % 6 == 0:
            yield {"id": f"r{n}", "label": 1 - n % 5 % 2}


def write_day(name, day):
    """Add a day to the logs `p` and `t` in the current folder."""
    for path, records in (("p", list(predictions(day))), ("t", list(labels(day)))):
        with open(path, "a") as log:
            if name != "csv":
                log.writelines(json.dumps(each) + "\n" for each in records)
                continue
            rows = [each.values() for each in records]
            header = [] if log.tell() else [records[0].keys()]
            log.writelines(",".join(map(str, row)) + "\n" for row in header + rows)


def save(name):
    command = [sys.executable, "-m", "streameval", "follow", "p", "--state", "s", "--once"]
    command += (FLAGS | FLAGS_WITH_CHECKS)[name].split()
    for day in range(DAYS_SAVED):
        if day == 3:
            os.rename("p", "p.1"), os.rename("t", "t.1")
        write_day(name, day)
        status = subprocess.run(command, check=False, stdout=subprocess.DEVNULL).returncode
        assert status == (1 if name in FLAGS_WITH_CHECKS else 0)
    os.remove("s.lock")
    if (waiting := Path("s.waiting")).exists():
        Path("s.waiting.gz").write_bytes(gzip.compress(waiting.read_bytes(), mtime=0))
        waiting.unlink()


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve()
    for each in sys.argv[2:]:
        (root / each).mkdir(parents=True)
        os.chdir(root / each)
        save(each)
