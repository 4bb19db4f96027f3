"""Every set of real predictions, scored in shards that are merged, in Python and by the command."""

import json
import re
from typing import NamedTuple

import numpy as np
import pytest

import streameval as se
from tests.conftest import DATA
from tests.crossing.routes import flags
from tests.kinds import close

SHARDS = 3
# The names in expected.json that differ from ours.
RENAMED = {
    "brier_multiclass_sum": "brier",
    "top2_accuracy": "top_2_accuracy",
    "roc_auc_ovr_macro": "roc_auc_macro",
    "roc_auc_ovr_weighted": "roc_auc_weighted",
    "numpy_ece_15_bins": "ece",
}


class Job(NamedTuple):
    folder: str
    file: str
    key: str | None
    """Where its values are in expected.json."""
    at_least: int
    """How many of them the usual metrics include."""
    kind: type
    settings: dict
    columns: dict


HPC = ["VF", "F", "M", "L"]
SYSTEMS = "arcada drexel_cci flytxt mic-cis sjtu_adapt spinningbytes uh_ritual"
EMOTIONS = {"y_true": "true_labels", "y_pred": "predicted_labels"}
ECG = {"truth": "gold_standard.csv"}
JOBS = [
    Job(
        *("imagenet", "gluon_senet154.csv", None, 14, se.Multiclass),
        {"scores": "confidence"},
        {"y_true": "true_label", "y_pred": "pred_label", "y_score": "confidence"},
    ),
    Job(
        *("hpc_cv", "hpc_cv.csv", None, 19, se.Multiclass),
        {"labels": HPC, "scores": "probability", "curves": True, "calibration": True, "top_k": 2},
        {"y_true": "obs", "y_score": HPC},
    ),
    Job(
        *("nfl_elo", "nfl_games.csv", "all", 13, se.Binary),
        {"ignore": 0.5},
        {"y_true": "result1", "y_score": "elo_prob1"},
    ),
    Job("ecg", "dnn.csv", "dnn.csv", 16, se.Multilabel, {}, ECG),
    Job("ecg", "model_1.npy", "model_1.npy", 6, se.Multilabel, {"curves": True}, ECG),
    Job("audioset", "predictions.txt", None, 16, se.Multilabel, {}, {"truth": "labels.txt"}),
    *(
        Job("goemotions", f"{m}_zeroshot_predictions.json", m, 16, se.Multilabel, {}, EMOTIONS)
        for m in ("qwen", "llama")
    ),
    *(
        Job("wnut17", f"{system}.conll", system, 7, se.Spans, {}, {"truth": "gold.conll"})
        for system in SYSTEMS.split()
    ),
]


def write_shard(source, target, shard):
    """Every third record, as its file spells it."""
    mine = slice(shard, None, SHARDS)
    if source.suffix == ".npy":
        np.save(target, np.load(source)[mine])
    elif source.suffix == ".json":
        target.write_text(json.dumps(json.loads(source.read_text())[mine]))
    elif source.suffix == ".conll":
        sentences = re.split(rb"\n\s*\n", source.read_bytes().strip())
        target.write_bytes(b"\n\n".join(sentences[mine]) + b"\n")
    else:
        lines, header = source.read_bytes().splitlines(keepends=True), int(source.suffix == ".csv")
        target.write_bytes(b"".join(lines[:header] + lines[header:][mine]))


def in_our_names(expected):
    named = {RENAMED.get(name, name): value for name, value in expected.items()}
    for average in ("micro", "macro"):
        for name, value in (
            expected.get("default_conlleval_mode", {}).get(f"{average} avg", {}).items()
        ):
            named[f"{name.removesuffix('-score')}_{average}"] = value
    return named


@pytest.mark.parametrize("job", JOBS, ids=lambda job: f"{job.folder}/{job.file}")
def test_merged_shards_give_the_expected_values(job, dataset, run, tmp_path):
    folder, expected = dataset(job.folder)
    expected = in_our_names(expected[job.key] if job.key else expected)
    options = flags({"task": job.kind.__name__.lower(), **job.settings, **job.columns})
    options, shards = list(options), []
    for shard in range(SHARDS):
        for name in filter(None, (job.file, job.columns.get("truth"))):
            write_shard(folder / name, tmp_path / name, shard)
        shards.append(se.evaluate(job.kind(**job.settings), job.file, **job.columns))
        assert run("score", job.file, *options, f"--save {shard}.state").status == 0
    assert run("merge", *(f"{shard}.state" for shard in range(SHARDS)), "-o all.state").status == 0
    for results in (sum(shards).compute(), run("report all.state --format json").json["metrics"]):
        shared = results.keys() & expected.keys()
        assert len(shared) >= job.at_least
        assert {name: results[name] for name in shared} == close({n: expected[n] for n in shared})


@pytest.mark.skipif(not DATA.is_dir(), reason="the predictions are not beside this checkout")
def test_every_set_has_a_job():
    assert {path.parent.name for path in DATA.glob("*/expected.json")} <= {j.folder for j in JOBS}
