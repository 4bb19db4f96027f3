"""Runs the table of first jobs, and puts the machine code that they use in a folder."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from precompile.jobs import JOBS
from streameval import get_num_threads
from streameval.kernels import code_files, code_keys

MOST_PROCESSES = 4
"""More would mostly compile the same variants at the same time."""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m precompile", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=code_files.PREBUILT)
    folder = parser.parse_args().folder

    processor = code_keys.usable_processors()[-1]
    processes = min(get_num_threads(), MOST_PROCESSES)
    with tempfile.TemporaryDirectory() as cache:
        # Numba reads these when it is imported, so the jobs run in new processes.
        os.environ["NUMBA_CACHE_DIR"] = cache
        os.environ["NUMBA_CPU_NAME"] = processor.name
        os.environ["NUMBA_CPU_FEATURES"] = processor.features
        with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
            # The processes start far apart in the table, where jobs share few variants.
            names = list(JOBS)
            stretch = -(-len(names) // processes)
            in_turns = [name for start in range(stretch) for name in names[start::stretch]]
            outcomes = list(pool.map(_run_job, in_turns))
        files = {file.name: file.read_bytes() for used, _ in outcomes for file in used}

    folder.mkdir(parents=True, exist_ok=True)
    for outdated in folder.glob("*.kernel"):
        outdated.unlink()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    print(f"{len(files)} kernel variants for {processor.name} are in {folder}")
    return 0 if all(succeeded for _, succeeded in outcomes) else 1


def _run_job(name: str) -> tuple[set[Path], bool]:
    """Return the files that this process has used so far, and whether the job succeeded."""
    try:
        JOBS[name]()
    except Exception:  # The other jobs' variants are still worth having.
        print(f"The job {name!r} failed:\n{traceback.format_exc()}", file=sys.stderr)
        return code_files.used, False
    return code_files.used, True
