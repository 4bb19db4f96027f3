"""The import finder that waits for torch's compiler."""

import sys

from streameval.accumulators import untraced


def test_the_finder_leaves_without_changing_the_list_in_use(monkeypatch):
    watch = untraced._CompilerWatch()
    others = list(sys.meta_path)
    in_use = [watch, *others]
    monkeypatch.setattr(sys, "meta_path", in_use)
    watch.find_spec("json")
    assert watch in sys.meta_path
    watch.find_spec("torch._dynamo")
    assert sys.meta_path == others
    assert in_use == [watch, *others]
