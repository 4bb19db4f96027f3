"""A follower is killed 100 times while predictions and their labels are written."""

import json
import random
import subprocess
import sys
import time

import pytest
from sklearn import metrics

import streameval as se
from tests.following import fraud
from tests.following.broker import Broker
from tests.following.logs import append, as_json, rotate

FLAGS = (
    "--id id --task binary --score score --max-bins none --by region --time ts --every day "
    "--wait 5d --repeated last --unlabelled 0 --state s"
)


class Logs:
    def __init__(self, chance):
        self.chance, self.turn = chance, 0
        append("", "p"), append("", "t")

    def url(self, name):
        return name

    def send(self, name, records):
        text, self.turn = as_json(records), self.turn + 1
        cut = self.chance.randrange(len(text) + 1)
        append(text[:cut], name), time.sleep(0.002), append(text[cut:], name)
        if self.chance.random() < 0.1:
            rotate(self.chance.choice(["rename", "copy"]), self.turn, name)

    def close(self):
        pass


@pytest.mark.parametrize("kind", ["files", "kafka"])
def test_it_ends_equal_to_pandas_and_scikit_learn(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance, world = random.Random(0), fraud.World(days=50, rows=200)
    sink, steps = Logs(chance) if kind == "files" else Broker(), world.days(steps=8)
    command = [
        sys.executable,
        "-m",
        "streameval",
        "follow",
        sink.url("p"),
        "--truth",
        sink.url("t"),
    ]
    command += FLAGS.split()
    subprocess.run([*command, "--once"], check=True, capture_output=True)
    seen, sent = set(), 0
    for kill in range(100):
        often = "--checkpoint-every 0 --show-every 0"
        with subprocess.Popen([*command, *often.split()], stdout=subprocess.PIPE) as follower:
            try:
                assert follower.stdout.readline()
                for step in range(4):
                    predictions, labels = next(steps)
                    (
                        sink.send("t", labels),
                        sink.send("p", chance.sample(predictions, len(predictions))),
                    )
                    sent += len(predictions)
                    # On a busy machine, most kills would come before the first checkpoint.
                    if step == 0 and kill % 5 < 2:
                        statuses = map(json.loads, follower.stdout)
                        assert any(each["labelling"]["predictions"] == sent for each in statuses)
                    time.sleep(chance.uniform(0, 0.3))
            finally:
                follower.kill()
        seen.add(se.load("s").rows)
    ran = subprocess.run([*command, "--once"], check=True, capture_output=True)
    sink.close()
    assert (ran.stderr, len(seen) > 30) == (b"", True)

    rows, acc, found = (
        world.joined(5 * fraud.DAY),
        se.load("s"),
        json.loads(ran.stdout)["labelling"],
    )
    assert (found["labelled"], found["corrected"]) == (
        rows.is_labelled.sum(),
        rows.corrections.sum(),
    )
    assert found["waiting"] == rows.label.isna().sum()
    assert sum(each["rows"] for each in acc.drift() if "group" not in each) == len(rows)
    rows = rows.dropna()
    assert acc.total().total().roc_auc() == pytest.approx(
        metrics.roc_auc_score(rows.label, rows.score)
    )
    days = {start.timestamp() // fraud.DAY: each for start, each in acc.buckets().items()}
    for (day, region), own in rows.groupby([rows.ts // fraud.DAY, "region"]):
        expected = metrics.confusion_matrix(own.label, own.score >= 0.5, labels=[0, 1])
        assert days[day][region].confusion_matrix().tolist() == expected.tolist()
    assert acc.rows == len(rows)
