"""Forks, signals, kills, unusable caches and altered states. Threads are under the laws."""

import gc
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import streameval as se
from tests.kinds import KINDS

COUNT = """
import sys, numpy as np, streameval as se
ids = (np.arange(9000) % 3).astype(sys.argv[1])
assert se.Multiclass(3).update(ids, ids[::-1]).confusion_matrix().trace() == 3000
"""


def start(script, *arguments, cwd=None, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | environment, cwd=cwd, stdout=subprocess.PIPE, text=True
    )


def succeeds(process):
    try:
        process.communicate(timeout=200)
    finally:
        process.kill()
    return process.returncode == 0


def test_fork_after_a_threaded_update_and_use_in_loader_workers():
    script = """
import numpy as np, streameval as se
from torch.utils.data import DataLoader
se.set_num_threads(2)
ids = np.arange(2_000_000) % 3
acc = se.Multiclass().update(ids, ids)
count = lambda batch: acc.copy().update(ids, ids)
loader = DataLoader(range(4), num_workers=2, collate_fn=count, multiprocessing_context="fork")
assert sum(loader).rows == 8 * len(ids)
"""
    assert succeeds(start(script))


def test_eight_processes_on_an_empty_cache_and_then_a_damaged_one(tmp_path):
    types = ["i8", "i4", "u1", "i2"]
    # No kernels are built with bounds checks, so all are compiled.
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    processes = [start(COUNT, each, **environment) for each in types * 2]
    assert all([succeeds(each) for each in processes])  # noqa: C419 (each must be waited for)
    assert succeeds(start(COUNT, "u1", **environment))
    files = list(tmp_path.rglob("*.kernel"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert succeeds(start(COUNT, "i2", **environment))


def test_an_install_with_nowhere_to_write(tmp_path):
    """Files stand where the cache's directories would go, which stops root too."""
    shutil.copytree(
        Path(se.__file__).parent,
        tmp_path / "streameval",
        ignore=shutil.ignore_patterns("__pycache__", "prebuilt"),
    )
    (blocked := tmp_path / "streameval" / "kernels" / "__pycache__").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    script = COUNT + f"assert se.__file__.startswith({str(tmp_path)!r})"
    assert succeeds(start(script, "i8", cwd=tmp_path, **nowhere))
    assert not list(tmp_path.rglob("*.kernel"))


@pytest.mark.parametrize(
    ("rows", "options"), [(3_000_000, {}), (1_500_000, {"sample_weight": 1}), (200, {})]
)
def test_ctrl_c_leaves_each_batch_wholly_in_or_wholly_out(rows, options):
    ids, chance = np.arange(rows) % 200, random.Random(0)
    acc = se.Multiclass()
    # Every kernel is compiled first, since an interrupt inside LLVM's callbacks is lost.
    for _ in range(3 + 400_000 // rows):
        acc.update(ids, ids, **options)
    acc.confusion_matrix()

    def until_interrupted():
        # Python drops an interrupt that lands in a weak reference's callback, so it is repeated.
        signal.setitimer(signal.ITIMER_REAL, chance.uniform(0.001, 0.03), 0.5)
        try:
            for _ in range(10**7 // (rows // 1000 + 1)):
                acc.update(ids, ids, **options)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # An interrupt inside one of Hypothesis's collector callbacks would be lost too.
    try:
        for _ in range(15):
            with pytest.raises(KeyboardInterrupt):
                until_interrupted()
            batches, rest = divmod(acc.rows, rows)
            assert rest == 0
            assert (acc.confusion_matrix() == np.eye(200) * batches * rows / 200).all()
    finally:
        gc.enable()
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_kill_during_a_save_leaves_a_whole_file(tmp_path):
    acc, path = (
        se.Binary(max_bins=None).update(np.arange(10**5) % 2, y_score=np.linspace(0, 1, 10**5)),
        tmp_path / "s",
    )
    acc.save(path)
    script = """
import sys, streameval as se
acc = se.load(sys.argv[1])
acc.to_bytes()
print(flush=True)
while True:
    acc.save(sys.argv[1])
"""
    for delay in (0.003, 0.011, 0.024, 0.05):
        with start(script, path) as saver:
            assert saver.stdout.readline()
            time.sleep(delay)
            saver.kill()
        assert se.load(path) == acc


def test_states_with_single_values_altered_are_refused_or_safe_under_a_memory_cap(tmp_path):
    for name, kind in KINDS.items():
        kind.filled(12).save(tmp_path / name)
    script = """
import pathlib, random, resource, sys, warnings, streameval as se
from streameval import storage
warnings.simplefilter("ignore")
se.Binary().update([0], y_score=[0]).update([1], y_score=[1]).report()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
chance, refused = random.Random(0), 0
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()) * 25:
    header, arrays = storage.decode(path.read_bytes())
    array = chance.choice(list(arrays.values()))
    array.flat[chance.randrange(array.size)] = chance.choice([-2, -1, 0, 1, 2, 600, 10**7, 2**61])
    try:
        acc = se.from_bytes(storage.encode(header, arrays))
    except se.FormatError:
        refused += 1
    else:
        # Weighted counts cannot contradict a huge number of rows, but twice that overflows.
        str((acc if acc.rows >= 2**61 else acc + acc).report())
assert refused > 100
"""
    assert succeeds(start(script, tmp_path))
