"""One of two gloo ranks, started by test_training.py. It exits with 0 if every check holds."""

import os
import random
import sys
from functools import partial
from itertools import product

import lightning
import pytest
import torch
import torch.distributed as dist
import transformers
from accelerate import PartialState
from accelerate.data_loader import prepare_data_loader
from sklearn.metrics import confusion_matrix, f1_score
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    TensorDataset,
)

import streameval as se
from streameval.integrations.lightning import Evaluate
from streameval.integrations.torch import Deferred, all_merge, padding_mask
from streameval.integrations.transformers import compute_metrics
from tests.engines.modules import SizedStream, Stepping, Stream, trainer_with
from tests.kinds import KINDS, close

RANK, FOLDER = int(os.environ["RANK"]), sys.argv[1]
torch.manual_seed(0)
LOGITS, LABELS = torch.randn(101, 3), torch.randint(3, (101,))
DATA, MATRIX = TensorDataset(LOGITS, LABELS), confusion_matrix(LABELS, LOGITS.argmax(1))


def plain():
    loader, acc = DataLoader(DATA, 10, sampler=DistributedSampler(DATA)), se.Multiclass(3)
    for step, (logits, labels) in enumerate(loader):
        acc.update(labels, y_score=logits, mask=padding_mask(loader, step))
    for _ in range(2):
        assert (all_merge(acc, expected_rows=101).confusion_matrix() == MATRIX).all()
    for kind in KINDS.values():
        assert all_merge(kind.filled(9, RANK)) == kind.filled(9, 0) + kind.filled(9, 1)
        assert all_merge(kind.filled() if RANK else kind.make()) == kind.filled()
    both = se.Collection({"head": acc, "loss": se.Mean().update(RANK, sample_weight=RANK + 2)})
    for expected in (None, 101, {"loss": 2}):
        assert all_merge(both, expected_rows=expected).compute("loss/mean") == {"loss/mean": 0.6}
    with pytest.raises(se.InputError, match="counted 2 in 'loss'"):
        all_merge(both, expected_rows={"loss": 3} if RANK else None)
    with pytest.raises(se.InputError, match="expected_rows is 102"):
        all_merge(acc, expected_rows=102 if RANK else None)
    with pytest.raises(se.MergeError, match="threshold"):
        all_merge(se.Binary(threshold=RANK))
    with pytest.raises(se.InputError, match="batch 0" if RANK else "rank 1 refused"):
        all_merge(Deferred(se.Multiclass(3)).update([5 * RANK], [0]))
    with pytest.raises(se.InputError, match="is not known"):
        padding_mask(DataLoader(DATA, 10), 0)


def rows_that_were_gathered():
    acc = se.Multiclass(3).update(LABELS, y_score=LOGITS)
    scored = se.Binary(curves=True, scores="logit").update(LOGITS[:, 0] > 0, y_score=LOGITS[:, 0])
    mixed = se.Collection({"gathered": acc, "own": se.Mean().update([RANK])})
    for same in (acc, Deferred(acc), scored, mixed):
        with pytest.raises(se.InputError, match=r"same 101 rows.*without all_merge"):
            all_merge(same)
    assert all_merge(acc, expected_rows=202).rows == 202
    assert all_merge(se.Mean().update(LOGITS[:, 0])).mean() == close(
        LOGITS[:, 0].double().mean().item()
    )

    order = torch.arange(101).roll(RANK)
    periodic = torch.arange(6000)
    for labels, predicted in [
        (LABELS[order], LOGITS.argmax(1)[order]),
        (LABELS[:4], LOGITS.argmax(1)[:4]),
        (LABELS, LABELS),
        (LABELS, LABELS * 0),
        (periodic % 3, periodic // 4 % 3),
    ]:
        equal_by_chance = se.Multiclass(3).update(labels, predicted)
        assert all_merge(equal_by_chance).rows == 2 * len(labels)


class ByLength(BatchSampler):
    def __iter__(self):
        ordered = sorted(self.sampler, key=lambda row: LOGITS[row, 0])
        return iter(BatchSampler(ordered, self.batch_size, False))


class Shuffling(BatchSampler):
    def __iter__(self):
        rows = list(self.sampler)
        return iter(BatchSampler(random.sample(rows, len(rows)), self.batch_size, False))


def batched_by(kind, as_sampler=False):
    batches = kind(DistributedSampler(DATA), 10, False)
    if as_sampler:
        return DataLoader(DATA, None, sampler=batches)
    return DataLoader(DATA, batch_sampler=batches)


def sharded_loaders():
    prebatched = list(DataLoader(DATA, 16))
    yield from (batched_by(BatchSampler, as_sampler=True), batched_by(ByLength))
    yield DataLoader(prebatched, None, sampler=DistributedSampler(prebatched))


def prepared(data, size=8, **options):
    return prepare_data_loader(DataLoader(data, size), "cpu", put_on_device=True, **options)


def masked(loader):
    acc = se.Multiclass(3)
    for step, (logits, labels) in enumerate(loader):
        acc.update(labels, y_score=logits, mask=padding_mask(loader, step))
    return all_merge(acc).confusion_matrix()


def other_loaders():
    PartialState(cpu=True)
    loaders = [*sharded_loaders(), prepared(DATA, even_batches=False, dispatch_batches=False)]
    for size, split, dispatch in product((8, 10, 20), (False, True), (False, True)):
        options = {"split_batches": split, "dispatch_batches": dispatch}
        loaders += [prepared(data, size, **options) for data in (DATA, SizedStream(DATA))]
    for loader in [*loaders, prepared(Stream(DATA), dispatch_batches=True)]:
        assert (masked(loader) == MATRIX).all(), loader
    for loader, message in [
        (prepared(Stream(DATA), dispatch_batches=False), "dispatch_batches=True"),
        (DataLoader(Stream(DATA), 8), "expected_rows="),
        (batched_by(Shuffling), "seed it by epoch"),
    ]:
        with pytest.raises(se.InputError, match=message):
            masked(loader)


on_two_ranks = partial(trainer_with, devices=2, strategy="ddp")


def twice(batch):
    return {"y_true": batch[1].repeat_interleave(2), "y_score": batch[0].repeat_interleave(2, 0)}


def validated(loaders, step=None, shards=True, **options):
    callback = Evaluate(se.Multiclass(3), "accuracy", **options)
    trainer = on_two_ranks(callback, use_distributed_sampler=shards)
    trainer.validate(Stepping(step), loaders, verbose=False)
    return [each.confusion_matrix().tolist() for each in callback.results]


def under_lightning():
    callback = Evaluate(se.Multiclass(3), "f1_macro", stage=["train", "val"], on_step=True)
    trainer = on_two_ranks(callback, max_epochs=2)
    trainer.fit(Stepping(twice), DataLoader(DATA, 10, shuffle=True), DataLoader(DATA, 10))
    for (total,) in callback.by_stage.values():
        assert (total.confusion_matrix() == 2 * MATRIX).all()
    expected = f1_score(LABELS, LOGITS.argmax(1), average="macro")
    assert trainer.callback_metrics["val_f1_macro"].item() == pytest.approx(expected)

    whole, halves = MATRIX.tolist(), Stream([DATA[row] for row in range(RANK, 101, 2)])
    loaders = [*sharded_loaders(), DataLoader(halves, 8)]
    with pytest.raises(se.InputError, match=r"is not known.*expected_rows=.*already_sharded="):
        validated(loaders, shards=False)
    assert validated(loaders, shards=False, expected_rows=101) == [whole] * 4
    assert validated(loaders, shards=False, already_sharded=True) == [whole] * 4
    prebatched = DataLoader(list(DataLoader(DATA, 16)), None)
    assert validated({"a": prebatched, "b": DataLoader(DATA, 7)}, expected_rows=101) == [whole] * 2
    for loader, shards, message in [
        (batched_by(BatchSampler, as_sampler=True), True, "sharded twice"),
        (DataLoader(Stream(DATA), 8), True, "read the same rows"),
        (DataLoader(DATA, 8), False, "read the same rows"),
    ]:
        with pytest.raises(se.InputError, match=message):
            validated(loader, shards=shards, already_sharded=True)
    with pytest.raises(se.InputError, match="expected_rows is 101, but the ranks counted 202"):
        validated(DataLoader(Stream(DATA), 8), expected_rows=101)
    with pytest.raises(se.InputError, match="nothing to count"):
        validated(DataLoader(DATA, 8), lambda batch: None)
    only_the_first = validated(DataLoader(DATA, 8), lambda batch: None if RANK else twice(batch))
    assert only_the_first == [(2 * confusion_matrix(LABELS[::2], LOGITS[::2].argmax(1))).tolist()]


class Parallel(Stepping):
    def configure_model(self):
        pass


def ranks_that_read_the_same_rows():
    rows = TensorDataset(*DATA[:100])
    matrix = confusion_matrix(LABELS[:100], LOGITS[:100].argmax(1))
    for data_ranks, data in ((1, rows), (1, Stream(rows)), (2, rows)):
        callback = Evaluate(se.Multiclass(3), "accuracy", stage=["train", "val"])
        strategy = lightning.pytorch.strategies.ModelParallelStrategy(data_ranks, 2 // data_ranks)
        trainer = on_two_ranks(callback, strategy=strategy)
        trainer.fit(Parallel(), DataLoader(data, 8), DataLoader(data, 8))
        for (total,) in callback.by_stage.values():
            assert (total.confusion_matrix() == matrix).all()

    augmented = DataLoader(TensorDataset(LOGITS[:100] + RANK, LABELS[:100]), 8)
    callback = Evaluate(se.Multiclass(3), "accuracy")
    strategy = lightning.pytorch.strategies.ModelParallelStrategy(1, 2)
    on_two_ranks(callback, strategy=strategy).validate(Parallel(), augmented, verbose=False)
    assert callback.results[0].rows == 100

    unsharded = DataLoader(rows, 8, sampler=DistributedSampler(rows, 1, 0))
    assert validated(unsharded) == [matrix.tolist()]
    own = TensorDataset(LOGITS[:100] + RANK, LABELS[:100])  # Like labels, but other rows.
    on_each_node = DataLoader(own, 8, sampler=DistributedSampler(own, 1, 0))
    assert validated(on_each_node) == [(2 * matrix).tolist()]


def tokens_in_any_layout():
    logits, tags = torch.randn(101, 4, 3), torch.randint(3, (101, 4))
    matrix = confusion_matrix(tags[:, 1:].ravel(), logits[:, 1:].argmax(-1).ravel()).tolist()

    def step(is_time_major, is_flat, batch):
        scores, true = (each[:, 1:].transpose(0, int(is_time_major)) for each in batch)
        if is_flat:
            return {"y_true": true.flatten(), "y_score": scores.flatten(0, 1)}
        return {"y_true": true, "y_score": scores, "flatten": True}

    # The last batch has three examples, and each has three tokens.
    loader = DataLoader(TensorDataset(logits, tags), 8)
    for layout in product((False, True), repeat=2):
        assert validated(loader, partial(step, *layout)) == [matrix], layout
    hidden = DataLoader(TensorDataset(logits, tags + 5), 8)
    assert validated(hidden, lambda b: step(True, True, (b[0], b[1] - 5)), batch_axis=1) == [matrix]
    with pytest.raises(se.InputError, match="batch_axis=1"):  # Also on the rank with no padding.
        validated(hidden, lambda b: step(True, True, (b[0], b[1] - 5)))


def resuming():
    callback, path = Evaluate(se.Multiclass(3), stage="train"), f"{FOLDER}/step.ckpt"
    saver = lightning.pytorch.callbacks.ModelCheckpoint(FOLDER, "step", every_n_train_steps=3)
    on_two_ranks(callback, saver, max_steps=3).fit(Stepping(), DataLoader(DATA, 10))
    callback = Evaluate(se.Multiclass(3), stage="train")
    on_two_ranks(callback).fit(Stepping(), DataLoader(DATA, 10), ckpt_path=path)
    assert callback.results[0].rows == 60  # This loader starts again, with three full batches.


def under_the_trainer():
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=12, num_hidden_layers=1, num_labels=3, initializer_range=1.0
    )
    tokens, tags = torch.randint(1, 50, (101, 5)), torch.randint(3, (101, 5))
    tags[:, 0] = -100
    for head, labels in (("Sequence", LABELS), ("Token", tags)):
        model = getattr(transformers, f"BertFor{head}Classification")(config).eval()
        predicted, real = model(tokens).logits.argmax(-1), labels != -100
        expected = f1_score(labels[real], predicted[real], average="macro")
        rows = [
            {"input_ids": row, "labels": label} for row, label in zip(tokens, labels, strict=True)
        ]
        for batched in (False, True):
            arguments = transformers.TrainingArguments(
                FOLDER, use_cpu=True, ddp_backend="gloo", report_to=[], batch_eval_metrics=batched
            )
            metrics = compute_metrics(se.Multiclass(["x", "b", "a"]))
            trainer = transformers.Trainer(model, arguments, compute_metrics=metrics)
            assert [trainer.evaluate(rows)["eval_f1_macro"] for _ in range(2)] == close(
                [expected] * 2
            )
            if head == "Sequence":
                streams(model, rows, expected, batched)


def streams(model, rows, expected, batched):
    def evaluate(dispatch, **options):
        arguments = transformers.TrainingArguments(
            FOLDER, use_cpu=True, ddp_backend="gloo", report_to=[], batch_eval_metrics=batched,
            accelerator_config={"dispatch_batches": dispatch},
        )  # fmt: skip
        metrics = compute_metrics(se.Multiclass(3), "f1_macro", **options)
        return transformers.Trainer(model, arguments, compute_metrics=metrics).evaluate(
            Stream(rows)
        )

    assert evaluate(True, expected_rows=101)["eval_f1_macro"] == close(expected)
    with pytest.raises(se.InputError, match=r"expected_rows is 101, but .* 112.*dispatch_batches"):
        evaluate(False, expected_rows=101)
    with pytest.raises(se.InputError, match="may count twice"):
        evaluate(False)


dist.init_process_group(init_method=f"file://{FOLDER}/group", rank=RANK, world_size=2)
for check in (
    plain,
    rows_that_were_gathered,
    under_lightning,
    ranks_that_read_the_same_rows,
    tokens_in_any_layout,
    resuming,
    under_the_trainer,
    other_loaders,
):
    check()
dist.barrier()
dist.destroy_process_group()
