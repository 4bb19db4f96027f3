import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests import pages

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def run_on_two_ranks(*arguments):
    """Run Python with these arguments on two ranks, and return what they printed."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    }
    command = [sys.executable, *arguments]
    ranks = [
        subprocess.Popen(
            command,
            env=os.environ | shared | {"RANK": r, "LOCAL_RANK": r},
            stdout=subprocess.PIPE,
            text=True,
        )
        for r in "01"
    ]
    try:
        printed = [rank.communicate(timeout=600)[0] for rank in ranks]
        assert [rank.returncode for rank in ranks] == [0, 0]
        return "".join(printed)
    finally:
        for rank in ranks:
            rank.kill()


def test_101_rows_on_two_ranks_plain_and_under_lightning_and_the_trainer(tmp_path):
    run_on_two_ranks("-m", "tests.engines.rank", tmp_path)


def test_the_ddp_example_prints_the_guides_output_on_two_ranks():
    printed = run_on_two_ranks(EXAMPLES / "torch_ddp.py")
    blocks = pages.blocks_in(EXAMPLES.parent / "guide" / "training.md")
    [shown] = [block for block in blocks if (block.mark, block.name) == ("output", "torch_ddp.py")]
    epochs = [line for line in printed.splitlines() if line.startswith("epoch")]
    assert epochs == shown.text.strip().splitlines()


def test_both_recipes_for_accelerate_count_each_row_once_on_two_ranks():
    printed = run_on_two_ranks(EXAMPLES / "accelerate_loop.py")
    blocks = pages.blocks_in(EXAMPLES.parent / "guide" / "training.md")
    [shown] = [
        each for each in blocks if (each.mark, each.name) == ("output", "accelerate_loop.py")
    ]
    assert shown.text.strip() in printed


def test_two_heads_under_the_trainer_stop_early_log_to_mlflow_and_resume(tmp_path):
    run_on_two_ranks("-m", "tests.engines.trainer_rank", tmp_path)


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("plain_loop", "passed"),
        ("torch_ddp", "101 rows"),
        ("segmentation", "miou"),
        ("recommendation", "AUC per user"),
        ("lightning_callback", "101 rows"),
        ("trainer_metrics", "eval_recall_good"),
        ("jax_loop", "512 rows"),
        ("dask_frame", "1,797 rows"),
        ("spark_frame", "1,797 rows"),
    ],
)
def test_examples(example, printed, tmp_path):
    output = subprocess.check_output(
        [sys.executable, EXAMPLES / f"{example}.py"], text=True, cwd=tmp_path
    )
    assert printed in output
    for page in EXAMPLES.parent.rglob("*.md"):
        for block in pages.blocks_in(page):
            if (block.mark, block.name) == ("output", f"{example}.py"):
                pages.check_printed(block.text, output, page)


@pytest.mark.parametrize("example", ["token_classification", "language_model"])
def test_recipes_with_pretrained_models(example):
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    command = [sys.executable, "-m", "tests.engines.pretrained", example]
    assert subprocess.run(command, env=online, check=False).returncode == 0
