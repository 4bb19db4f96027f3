import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests import pages

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def test_101_rows_on_two_ranks_plain_and_under_lightning_and_the_trainer(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2",
    }
    command = [sys.executable, "-m", "tests.engines.rank", tmp_path]
    ranks = [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": r, "LOCAL_RANK": r})
        for r in "01"
    ]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("plain_loop", "passed"),
        ("torch_ddp", "101 rows"),
        ("segmentation", "miou"),
        ("recommendation", "AUC per user"),
        ("lightning_callback", "101 rows"),
        ("trainer_metrics", "eval_recall[good]"),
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
