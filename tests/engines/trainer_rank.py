"""One of two ranks that run docs/examples/trainer_two_heads.py. It exits with 0 if all holds."""

import os
import runpy
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from sklearn.metrics import accuracy_score, f1_score, log_loss, recall_score
from transformers import TrainerCallback, default_data_collator

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", DO_NOT_TRACK="1")
RANK, FOLDER = int(os.environ["RANK"]), Path(sys.argv[1])
dist.init_process_group("gloo", init_method=f"file://{FOLDER}/group", rank=RANK, world_size=2)
example = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/trainer_two_heads.py"))


class StopAfterTwoEpochs(TrainerCallback):
    def on_epoch_end(self, args, state, control, **_):
        control.should_training_stop = state.epoch >= 2


class Reference(TrainerCallback):
    """Notes scikit-learn's values on all the validation rows, at each evaluation."""

    def __init__(self):
        self.by_step = {}

    def on_evaluate(self, args, state, control, model, eval_dataloader, metrics, **_):
        rows = default_data_collator(eval_dataloader.dataset)
        with torch.no_grad():
            logits = {
                "intent": model.intent(rows["features"]),
                "mood": model.mood(rows["features"]),
            }
        true = {head: rows[f"{head}_labels"] for head in logits}
        pairs = {head: (true[head], logits[head].argmax(1)) for head in logits}
        keys = [f"eval_intent/recall_{name}" for name in ("ask", "buy", "cancel")]
        expected = dict(zip(keys, recall_score(*pairs["intent"], average=None), strict=True))
        expected["eval_mood/accuracy"] = accuracy_score(*pairs["mood"])
        expected["eval_mean_f1"] = sum(f1_score(*p, average="macro") for p in pairs.values()) / 2
        losses = [log_loss(true[head], logits[head].double().softmax(1)) for head in logits]
        expected["eval_loss/mean"] = sum(losses)
        assert {key: metrics[key] for key in expected} == pytest.approx(expected, rel=1e-6)
        self.by_step[state.global_step] = expected


reference = Reference()
for callbacks in ([reference, StopAfterTwoEpochs()], [reference]):
    trainer = example["make_trainer"](FOLDER)
    for callback in callbacks:
        trainer.add_callback(callback)
    example["train"](trainer)
    dist.barrier()

steps = list(reference.by_step)
assert trainer.args.world_size == 2
assert 2 < trainer.state.epoch == len(steps) < 30
best = max(values["eval_mean_f1"] for values in reference.by_step.values())
assert trainer.state.best_metric == pytest.approx(best)

if RANK == 0:
    import mlflow

    client = mlflow.MlflowClient(f"sqlite:///{FOLDER}/mlflow.db")
    runs = client.search_runs(["0"], order_by=["start_time"])
    for key in reference.by_step[steps[0]]:
        first, resumed = (client.get_metric_history(run.info.run_id, key) for run in runs)
        assert sorted(point.step for point in first) == steps[:2]
        assert sorted(point.step for point in resumed) == steps[2:]
        for point in [*first, *resumed]:
            assert point.value == pytest.approx(reference.by_step[point.step][key], rel=1e-6)
dist.barrier()
dist.destroy_process_group()
