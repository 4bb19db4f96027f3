"""Running Python in another process, on the same streameval that the tests import."""

import os
import subprocess
import sys
from pathlib import Path

import streameval as se

PACKAGE = Path(se.__file__).parent


def python(*arguments, cwd=PACKAGE.parent, **environment):
    """What the process printed. It must succeed. `cwd` comes first on its import path."""
    ran = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert ran.returncode == 0, ran.stdout[-4000:] + ran.stderr[-4000:]
    return ran.stdout
