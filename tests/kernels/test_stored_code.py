"""Machine code on disk is loaded where it fits, and nowhere else."""

import importlib
import os
import sys

import llvmlite
import numba
import numpy as np
import pytest
from numba.core import codegen, event

from streameval import kernels
from streameval.kernels import code_files, code_keys

LOOPS = """
from __future__ import annotations
from streameval.kernels.jit import In, Out, kernel
from streameval.kernels.trial_helpers import doubled
from streameval.kernels.trial_constants import EXTRA

@kernel
def scale(numbers: In, out: Out) -> None:
    for at in range(len(numbers)):
        out[at] = doubled(numbers[at]) + EXTRA + 0
"""
HELPERS = """
from streameval.kernels.jit import helper

@helper
def doubled(number):
    return 2 * number
"""
SOURCES = {"trial_loops": LOOPS, "trial_helpers": HELPERS, "trial_constants": "EXTRA = 1\n"}
V3 = ",".join(f"+{feature}" for feature in code_keys._X86_64_V3)


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Gives a kernel as a new process would import it, with an empty cache and nothing prebuilt."""
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.setattr(kernels, "__path__", [*kernels.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(code_files, "PREBUILT", tmp_path / "prebuilt")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()

    def forget():
        for name in SOURCES:
            sys.modules.pop(f"streameval.kernels.{name}", None)

    def import_afresh():
        forget()
        return importlib.import_module("streameval.kernels.trial_loops").scale

    yield import_afresh
    forget()
    monkeypatch.undo()
    numba.config.reload_config()


def outcome(scale):
    """The kernel's result for 10, and whether it had to be compiled."""
    out = np.zeros(1, np.int64)
    with event.install_recorder("numba:compile") as recorder:
        scale(np.array([10]), out)
    return out[0], bool(recorder.buffer)


def pretend(monkeypatch, name, features):
    monkeypatch.setattr(code_keys.llvm, "get_host_cpu_name", lambda: name)
    monkeypatch.setattr(codegen, "get_host_cpu_features", lambda: features)


def test_code_is_compiled_once_whatever_the_files_times(imported, tmp_path):
    assert outcome(imported()) == (21, True)
    os.utime(tmp_path / "trial_loops.py", (0, 0))
    assert outcome(imported()) == (21, False)


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [
        ("trial_loops", "+ 0", "+ 5", 26),
        ("trial_helpers", "2 *", "3 *", 31),
        ("trial_constants", "1", "7", 27),
    ],
)
def test_changed_source_is_compiled_again(imported, tmp_path, module, old, new, expected):
    outcome(imported())
    (tmp_path / f"{module}.py").write_text(SOURCES[module].replace(old, new))
    assert outcome(imported()) == (expected, True)


def test_source_replaced_after_the_import_does_not_name_the_old_code(imported, tmp_path):
    scale = imported()
    (tmp_path / "trial_loops.py").write_text(LOOPS.replace("+ 0", "+ 50"))
    assert outcome(scale) == (21, True)
    assert outcome(imported()) == (71, True)


@pytest.mark.parametrize("shared", ["simd", "jit"])
def test_kernels_are_named_by_the_modules_that_they_share(shared, monkeypatch):
    before = code_keys.of_source(kernels.scores.__name__)
    module = getattr(kernels, shared)
    monkeypatch.setitem(code_keys._sources, module.__name__, (module.__spec__, "other text"))
    assert code_keys.of_source(kernels.scores.__name__) != before


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (numba, "__version__", "0.1"),
        (llvmlite, "__version__", "0.1"),
        (code_keys, "EXTENSION_SUFFIXES", [".cpython-399-x86_64-linux-gnu.so"]),
        (code_keys.platform, "machine", lambda: "other"),
        (numba.config, "BOUNDSCHECK", 1),
    ],
)
def test_other_tools_or_settings_compile_again(imported, monkeypatch, owner, name, value):
    outcome(imported())
    monkeypatch.setattr(owner, name, value)
    assert outcome(imported()) == (21, True)


@pytest.mark.parametrize(
    ("features", "chosen", "is_compiled"),
    [
        (f"{V3},+avx512f", {}, False),
        (V3.replace("+avx2", "-avx2"), {}, True),
        (V3.replace("+bmi2", "-bmi2"), {}, True),
        ("", {}, True),
        (V3, {"CPU_NAME": "nehalem"}, True),
        (V3, {"CPU_FEATURES": "+sse2"}, True),
    ],
)
def test_prebuilt_code_needs_its_processor(
    imported, tmp_path, monkeypatch, features, chosen, is_compiled
):
    # The code is this machine's own, so that it can run. Only its name says otherwise.
    scale = imported()
    pretend(monkeypatch, "x86-64-v3", "")
    outcome(scale)
    (tmp_path / "cache" / "streameval").rename(tmp_path / "prebuilt")
    pretend(monkeypatch, "another", features)
    for name, value in chosen.items():
        monkeypatch.setattr(numba.config, name, value)
    assert outcome(imported()) == (21, is_compiled)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-100],
        lambda content: content[:900] + bytes([content[900] ^ 1]) + content[901:],
    ],
    ids=["emptied", "cut short", "one bit"],
)
def test_a_damaged_file_is_replaced(imported, tmp_path, damage):
    outcome(imported())
    (file,) = tmp_path.rglob("*.kernel")
    file.write_bytes(damage(file.read_bytes()))
    assert outcome(imported()) == (21, True)
    assert outcome(imported()) == (21, False)


def test_only_arrays_that_are_read_are_copied(imported):
    scale, out = imported(), np.zeros(4, np.int64)
    scale(np.arange(8)[::2], out)
    assert out.tolist() == [1, 5, 9, 13]
    for unfit in (np.zeros(8, np.int64)[::2], np.frombuffer(bytes(32), np.int64)):
        with pytest.raises(TypeError, match="scale takes"):
            scale(np.arange(4), unfit)
