"""torch.compile breaks its graph once at `update`, and compiles nothing beneath it."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize("imports", ["streameval, torch._dynamo", "torch._dynamo, streameval"])
def test_one_graph_break_and_no_recompiling(imports):
    program = f"import {imports}; import tests.engines.compiled"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_streameval_does_not_import_torch():
    program = "import sys, streameval; streameval.Binary(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
