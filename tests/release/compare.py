"""Prints every difference between this checkout and a release: python -m tests.release.compare [n]

Each plays n seeded scenarios in a process of its own. The release and its records are kept in
build/, so a second run plays only this checkout. The exit status is 1 if anything differs.
"""

import argparse
import difflib
import hashlib
import io
import json
import math
import os
import pickle
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "9969026"

PLAYER = """
import pickle, sys, streameval
from tests.release.scenarios import played
home, folder, *seeds = sys.argv[1:]
assert streameval.__file__.startswith(home + "/streameval"), streameval.__file__
for seed in seeds:
    record = pickle.dumps(played(int(seed)))
    with open(f"{folder}/{seed}", "wb") as file:
        file.write(record)
"""


def unpacked(commit):
    """Only its package, so that both sides play this checkout's scenarios."""
    if not (home := ROOT / "build" / f"release-{commit}").exists():
        archive = subprocess.check_output(["git", "archive", commit, "streameval"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(home, filter="data")
    return home


def records(home, folder, seeds, reuse):
    """Each seed's title and record, from the package in `home`."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in () if reuse else seeds:
        (folder / str(seed)).unlink(missing_ok=True)
    if left := [str(seed) for seed in seeds if not (folder / str(seed)).exists()]:
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONHASHSEED": "0"}
        command = [sys.executable, "-c", PLAYER, home, folder, *left]
        if status := subprocess.run(command, cwd=home, env=environment).returncode:
            seed = next((seed for seed in left if not (folder / seed).exists()), None)
            sys.exit(f"{home} ended with status {status} in scenario {seed}")
    return [pickle.loads((folder / str(seed)).read_bytes()) for seed in seeds]


def opened(state):
    """A saved state's header and arrays, read as docs/saved-format.md describes."""
    (length,) = struct.unpack_from("<Q", state, 20)
    header, at = json.loads(state[28 : 28 + length]), 28 + length
    arrays = {}
    for name, dtype, shape in header["arrays"]:
        arrays[name] = np.frombuffer(state, dtype, math.prod(shape), at).reshape(shape)
        at += arrays[name].nbytes
    sums = arrays.get("calibration.values")
    if sums is not None and sums.dtype.kind == "f":
        # Rounding can move a whole weighted sum's last digits between its two units.
        joined = (sums[:, 2::2] + sums[:, 3::2] / 2**40) / 2**20
        arrays["calibration.values"] = np.hstack([sums[:, :2], joined])
    return header, arrays


def parts_of(state):
    header, arrays = opened(state)
    return {"header": header, "bytes": len(state)} | {n: a.tolist() for n, a in arrays.items()}


def differences(old, new, tolerance, place=""):
    """Lines that say where two records differ. Floats may differ by `tolerance`, relatively."""
    if type(old) is type(new) is bytes and old != new:
        old, new = parts_of(old), parts_of(new)
        if old == new and (not tolerance or "<f8" not in str(old["header"]["arrays"])):
            yield f"  {place}\n    the same header and arrays, spelled in other bytes"
    if type(old) is type(new) is dict:
        for key in old | new:
            pair = old.get(key, "(absent)"), new.get(key, "(absent)")
            yield from differences(*pair, tolerance, f"{place} > {key}" if place else key)
    elif type(old) is type(new) is list and len(old) == len(new):
        lines = (
            line
            for at, pair in enumerate(zip(old, new, strict=True))
            for line in differences(*pair, tolerance, f"{place}[{at}]")
        )
        if first := next(lines, None):
            more = sum(1 for _ in lines)
            yield first + (f"\n    and {more} more in that list" if more else "")
    elif type(old) is type(new) is float:
        is_close = math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance / 1000)
        if not (is_close or (math.isnan(old) and math.isnan(new))):
            yield f"  {place}\n    - {old!r}\n    + {new!r}"
    elif type(old) is type(new) is str and old != new:
        lines = difflib.ndiff(old.split("\n"), new.split("\n"))
        yield "\n    ".join([f"  {place}", *(line for line in lines if line[0] in "+-")])
    elif type(old) is not type(new) or old != new:
        yield f"  {place}\n    - {old!r:.300}\n    + {new!r:.300}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", nargs="?", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the first scenario's seed")
    parser.add_argument("--release", default=RELEASE, help="its commit")
    parser.add_argument("--tolerance", type=float, default=1e-9, help="0 shows rounding too")
    asked = parser.parse_args()
    seeds, home = range(asked.first, asked.first + asked.n), unpacked(asked.release)
    sources = sorted([*ROOT.glob("tests/crossing/*.py"), *ROOT.glob("tests/release/*.py")])
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:12]
    released = records(home, home / f"records-{digest}", seeds, reuse=True)
    current = records(ROOT, ROOT / "build" / "records", seeds, reuse=False)
    differing = 0
    for (title, old), (_, new) in zip(released, current, strict=True):
        if lines := list(differences(old, new, asked.tolerance)):
            print(title, *lines, sep="\n")
            differing += 1
    steps = sum(len(record) for _, record in released)
    print(f"{differing} of {asked.n} scenarios differ ({steps} steps; - release, + this checkout)")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
