"""A new process straight after `pip install`, against a script with pandas and scikit-learn."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.harness import Race, labels, race_table, scored, wanted

ROOT = Path(__file__).parents[1]


class FirstJob(NamedTuple):
    """Python's arguments for each side. Both print the numbers to compare on their last line."""

    work: str
    target: float
    ours: list[str]
    peer: list[str]


def scripts(work: str, target: float, rows: str, ours: str, peer: str) -> FirstJob:
    """Return a job of two scripts, which both start with the statements `rows`."""
    start = f"import numpy as np\nrandom = np.random.default_rng(0)\n{rows}\n"
    return FirstJob(
        work,
        target,
        ["-c", f"import streameval as se\n{start}{ours}"],
        ["-c", f"from sklearn.metrics import *\n{start}{peer}"],
    )


def command(work: str, arguments: str, peer: str) -> FirstJob:
    return FirstJob(
        work,
        1,
        ["-m", "streameval", "score", *arguments.split(), "--format", "json"],
        ["-c", f"import pandas as pd\nfrom sklearn.metrics import *\n{peer}"],
    )


JOBS = [
    scripts(
        "`Binary`, 1,000 scores, ROC AUC and the report",
        1.5,
        "s = random.random(1000); y = (random.random(1000) < s).astype(int)",
        "acc = se.Binary().update(y, y_score=s); print(acc.report()); print(acc.roc_auc())",
        "print(classification_report(y, s >= 0.5)); print(roc_auc_score(y, s))",
    ),
    command(
        "`score` on 10,000 rows of CSV, binary, with `--score` and `--by`",
        "binary.csv --score score --by country",
        "rows = pd.read_csv('binary.csv')\n"
        "for _, part in [*rows.groupby('country'), (None, rows)]:\n"
        "    print(classification_report(part.label, part.score >= 0.5))\n"
        "    print(roc_auc_score(part.label, part.score))\n"
        "print(accuracy_score(rows.label, rows.score >= 0.5))",
    ),
    scripts(
        "`Multiclass`, lists of 1,000 text labels, the report",
        1,
        "y, p = random.choice(['cat', 'dog', 'fox'], (2, 1000)).tolist()",
        "acc = se.Multiclass().update(y, p); print(acc.report()); print(acc.f1('macro'))",
        "print(classification_report(y, p)); print(f1_score(y, p, average='macro'))",
    ),
    scripts(
        "`Multiclass`, 1,000 x 10 logits in tensors, ROC AUC and log loss",
        1,
        "import torch; torch.manual_seed(0)\n"
        "y, s = torch.randint(10, (1000,)), torch.randn(1000, 10)",
        "acc = se.Multiclass(10, scores='logit', curves=True, calibration=True)\n"
        "acc.update(y, y_score=s); print(acc.roc_auc('macro'), acc.log_loss())",
        "p = s.double().softmax(1)\nprint(roc_auc_score(y, p, multi_class='ovr'), log_loss(y, p))",
    ),
    scripts(
        "`Multilabel`, 1,000 x 20 scores, the report and average precision",
        1,
        "s = random.random((1000, 20), np.float32); y = random.random(s.shape) < s",
        "acc = se.Multilabel(curves=True).update(y, y_score=s)\n"
        "print(acc.report()); print(acc.average_precision('macro'))",
        "print(classification_report(y, s >= 0.5)); print(average_precision_score(y, s))",
    ),
    command(
        "`score` on 10,000 rows of Parquet, text labels, with `--intervals`",
        "animals.parquet --intervals",
        "rows = pd.read_parquet('animals.parquet')\n"
        "print(classification_report(rows.label, rows.prediction))\n"
        "print(accuracy_score(rows.label, rows.prediction))",
    ),
    command(
        "`score` on 10,000 rows of JSON Lines, text labels",
        "animals.jsonl",
        "rows = pd.read_json('animals.jsonl', lines=True)\n"
        "print(classification_report(rows.label, rows.prediction))\n"
        "print(accuracy_score(rows.label, rows.prediction))",
    ),
]


def write_files(folder: Path, rows: int = 10_000) -> None:
    """Write the files that the jobs read."""
    true, scores = scored(rows)
    countries = np.random.default_rng(1).choice(["de", "fr", "jp", "us"], rows)
    binary = pd.DataFrame({"label": true, "score": scores, "country": countries})
    binary.to_csv(folder / "binary.csv", index=False)
    names = np.array(["ant", "bee", "cat", "dog", "eel", "fox"])
    true, predicted = labels(rows, len(names))
    animals = pd.DataFrame({"label": names[true], "prediction": names[predicted]})
    animals.to_parquet(folder / "animals.parquet")
    animals.to_json(folder / "animals.jsonl", orient="records", lines=True)


def install(folder: Path) -> Path:
    """Build a wheel with this environment's Numba, install it in `folder`, and return where."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, ROOT]
    subprocess.run([*pip, *build], check=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", folder / "site", wheel], check=True)
    return folder / "site"


def answer(printed: str) -> list[float]:
    """Return the numbers on a script's last line, or the accuracy in the command's report."""
    if printed.startswith("{"):
        return [json.loads(printed)["metrics"]["accuracy"]]
    return [float(word) for word in printed.splitlines()[-1].split()]


def race(job: FirstJob, site: Path) -> Race:
    def run(arguments: list[str]) -> list[float]:
        with tempfile.TemporaryDirectory() as empty:
            environment = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": empty}
            python = [sys.executable, *arguments]
            printed = subprocess.check_output(python, cwd=site.parent, env=environment, text=True)
        return answer(printed)

    return Race(partial(run, job.ours), {"scikit-learn": partial(run, job.peer)}, tolerance=1e-4)


def table() -> Iterator[list[str]]:
    jobs = [job for job in JOBS if wanted(job.work)]
    with tempfile.TemporaryDirectory() as folder:
        site = install(Path(folder)) if jobs else Path(folder)
        write_files(Path(folder))
        entries = [(job.work, job.target, partial(race, job, site)) for job in jobs]
        yield from race_table(entries, baselines=False)
