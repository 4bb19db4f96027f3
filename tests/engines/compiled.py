"""Imported by test_compile.py in a new process. It raises unless every check holds."""

import torch
from torch._dynamo.testing import CompileCounter
from torch._dynamo.utils import counters

import streameval as se
from streameval.integrations.torch import Deferred


def scored(labels, logits):
    return {"y_true": labels, "y_score": logits}


def keyed(name):
    return lambda labels, logits: {"y_true": labels, "y_score": logits, name: labels}


def check(make, arguments):
    torch._dynamo.reset()
    counters.clear()
    acc, expected, backend = make(), make(), CompileCounter()

    @torch.compile(backend=backend)
    def step(labels, inputs):
        logits = inputs * 2
        acc.update(**arguments(labels, logits))
        return logits.sum()

    for _ in range(4):
        labels, inputs = torch.randint(3, (8,)), torch.randn(8, 3)
        step(labels, inputs)
        expected.update(**arguments(labels, inputs * 2))
    assert acc == expected != make()
    # The step is compiled once up to the update, and once after it.
    assert (counters["frames"]["total"], backend.frame_count) == (2, 2), (acc, counters)


torch.manual_seed(0)
check(se.Multiclass, scored)
check(lambda: se.Binary(scores="logit", curves=True), lambda y, x: scored(y > 0, x[:, 0]))
check(lambda: se.Multilabel(scores="logit"), lambda y, x: scored(x > 1, x))
check(lambda: se.Grouped(se.Multiclass()), keyed("by"))
check(lambda: se.Jackknife(se.Multiclass()), keyed("cluster"))
check(se.Mean, lambda _, logits: {"values": logits[:, 0]})
check(lambda: se.Collection({"head": se.Multiclass()}), lambda y, x: {"head": scored(y, x)})
check(lambda: Deferred(se.Multiclass(3), every=2), scored)
