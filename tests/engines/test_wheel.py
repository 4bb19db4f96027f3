"""A built wheel, installed outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from bench import first_answer
from bench.first_answer import JOBS, ROOT

# Numba itself says what it compiles, in any thread. This is loaded before each job.
WATCH = """
import sys
from numba.core import event

class Watch(event.Listener):
    def on_start(self, started):
        print("compiling", started.data["dispatcher"], file=sys.stderr)
    def on_end(self, ended):
        pass

event.register("numba:compile", Watch())
"""
EVERY_BUILT_JOB = "from precompile.jobs import JOBS\nfor job in JOBS.values(): job()"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    site = first_answer.install(folder)
    first_answer.write_files(folder)
    (site / "sitecustomize.py").write_text(WATCH)
    shutil.copytree(ROOT / "precompile", site / "precompile")
    return site


def run(site, arguments, cache, **environment):
    """What a new process printed, and how many functions it compiled."""
    environment |= {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(cache)}
    ran = subprocess.run(
        [sys.executable, *arguments],
        cwd=site.parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout, ran.stderr.count("compiling ")


def test_the_installed_package_is_the_one_that_runs(site, tmp_path):
    printed, _ = run(site, ["-c", "import streameval; print(streameval.__file__)"], tmp_path)
    assert Path(printed).is_relative_to(site)
    assert [wheel.name.endswith("-py3-none-any.whl") for wheel in site.parent.glob("*.whl")] == [
        True
    ]


@pytest.mark.parametrize("job", JOBS, ids=[job.work for job in JOBS])
def test_a_first_job_compiles_nothing_and_gives_scikit_learns_answer(site, job, tmp_path):
    printed, compiled = run(site, job.ours, tmp_path)
    assert (compiled, list(tmp_path.iterdir())) == (0, [])
    expected, _ = run(site, job.peer, tmp_path)
    assert first_answer.answer(printed) == pytest.approx(first_answer.answer(expected), rel=1e-4)


def test_every_job_of_the_build_succeeds_and_compiles_nothing(site, tmp_path):
    assert run(site, ["-c", EVERY_BUILT_JOB], tmp_path)[1] == 0


def test_an_install_with_nowhere_to_write_compiles_nothing(site, tmp_path):
    """Files stand where the caches would go, since permissions do not stop root."""
    copy = shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("__pycache__"))
    blocked = copy / "streameval" / "kernels" / "__pycache__"
    blocked.touch()
    before = sorted((copy / "streameval" / "kernels").rglob("*"))
    nowhere = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    assert run(copy, JOBS[0].ours, "", **nowhere) == run(site, JOBS[0].ours, tmp_path / "cache")
    assert run(copy, JOBS[0].ours, "", **nowhere)[1] == 0
    assert sorted((copy / "streameval" / "kernels").rglob("*")) == before


def test_compiling_on_first_use_gives_the_same_answers(site, tmp_path):
    bare = shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("prebuilt"))
    first_answer.write_files(tmp_path)
    cache, compiled = tmp_path / "cache", 0
    for job in JOBS:
        printed, count = run(bare, job.ours, cache)
        assert printed == run(site, job.ours, tmp_path / "empty")[0]
        compiled += count
    assert compiled > 0


def test_the_sdist_can_build_the_kernels_and_has_no_machine_code(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {f"precompile/{file.name}" for file in ROOT.glob("precompile/*.py")} <= names
    assert not [name for name in names if name.endswith(".kernel")]


@pytest.mark.parametrize(
    ("setting", "warns"),
    [({"STREAMEVAL_PRECOMPILE": "0"}, False), ({"NUMBA_DISABLE_JIT": "1"}, True)],
)
def test_a_wheel_is_built_when_compiling_is_left_out_or_fails(tmp_path, setting, warns):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    ran = subprocess.run(build, cwd=ROOT, env=os.environ | setting, capture_output=True, text=True)
    assert (ran.returncode, "will compile on first use" in ran.stdout + ran.stderr) == (0, warns)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
    assert "streameval/kernels/jit.py" in names
    assert not [name for name in names if name.endswith(".kernel")]
