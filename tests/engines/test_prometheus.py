import http.client
import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.analysis.test_alarms_on_any_metric import FALL, scored
from tests.following.logs import as_json

ROOT = Path(__file__).parents[2]


def scraped(folder, flags):
    """Each series' value, once there are rows. promtool accepts them, and none comes twice."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = f"-m streameval follow {flags} --state s --show-every 0 --prometheus {port}"
    with subprocess.Popen(
        [sys.executable, *arguments.split()], cwd=folder, stdout=subprocess.PIPE
    ) as follower:
        try:
            assert any(json.loads(line)["rows"] for line in follower.stdout)
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/metrics")
            text = connection.getresponse().read()
        finally:
            follower.kill()
    assert subprocess.run(["promtool", "check", "metrics"], input=text).returncode == 0
    samples = [s for each in text_string_to_metric_families(text.decode()) for s in each.samples]
    found = {(s.name, *(s.labels[n] for n in sorted(s.labels))): s.value for s in samples}
    assert len(found) == len(samples)
    return found


@pytest.mark.parametrize("by", ["g", "g h"])
def test_odd_labels_and_keys(tmp_path, by):
    labels = ['a"b\\', "x\ny", "垃圾", "\ud800", "(missing)"]
    rows = [{"label": n, "pred": n, "g": n} for n in labels]
    keys = (None, None), ("a / b", "c"), ("a", "b / c")
    rows += [{"label": "z", "pred": "z", "g": g, "h": h} for g, h in keys]
    (tmp_path / "log").write_text(as_json(rows) + "bad\n")
    found = scraped(tmp_path, f"log --by {by}")
    assert found["streameval_rows_total",] == 8
    assert found["streameval_metric", "垃圾", "recall", "label"] == 1


def test_a_small_window_has_the_counts_to_judge_it_by(tmp_path):
    rows = [{"label": 1, "pred": int(n < 95), "t": n // 95} for n in range(100)]
    (tmp_path / "log").write_text(as_json(rows))
    found = scraped(tmp_path, "log --task binary --time t --every 1")
    assert found["streameval_metric", "", "recall", "window"] == 0
    assert [found["streameval_outcomes", "", n, "window"] for n in ("tp", "fn")] == [0, 5]
    assert found["streameval_outcomes", "", "tp", "all"] == 95


def test_drift_is_of_the_total_and_of_the_hundred_groups_that_have_most(tmp_path):
    rows = [
        {"label": 1, "pred": int(t == 1 and g == 149), "t": t, "g": g}
        for t in range(3)
        for g in range(150)
    ]
    (tmp_path / "log").write_text(as_json(rows))
    flags = "log --task binary --time t --every 1 --by g"
    found = scraped(tmp_path, flags)
    drift = {key[1:]: value for key, value in found.items() if key[0] == "streameval_drift"}
    assert drift["149", "label_psi", "group"] > drift["", "label_psi", "all"] > 0
    assert drift["", "reference_windows", "all"] == 2
    assert len(drift) == 101 * 3


def test_alarms_on_other_metrics_and_on_weighted_rows(tmp_path):
    columns = (each.tolist() for each in scored(FALL))
    rows = [{"label": y, "p": p, "t": t, "w": 2} for y, p, t in zip(*columns, strict=True)]
    (tmp_path / "log").write_text(as_json(rows))
    flags = "log --task binary --score p --weight w --time t --every 1"
    raised = ["roc_auc", "log_loss<=0.4", "calibration_ratio", "drift"]
    found = scraped(tmp_path, " --alarm ".join([flags, *raised, "brier<=0.9"]))
    assert {key[1] for key in found if key[0] == "streameval_alarm"} == set(raised)
    assert found["streameval_alarms",] == len(raised)
    assert found["streameval_verdict", "log_loss<=0.4", "alarm", "failed"] == 1
    assert found["streameval_verdict", "brier<=0.9", "alarm", "passed"] == 1
    assert found["streameval_metric", "", "roc_auc", "window"] < 0.8


def test_drift_does_not_wait_for_labels(tmp_path):
    rows = [{"id": n, "pred": int(n >= 700), "t": n // 100} for n in range(1000)]
    (tmp_path / "log").write_text(as_json(rows))
    (tmp_path / "labels").write_text(as_json([{"id": 0, "label": 1}]))
    late = "--truth labels --id id --wait 20 --unlabelled 0 --alarm drift --alarm-reference 6"
    found = scraped(tmp_path, f"log --task binary --time t --every 1 {late}")
    assert found["streameval_rows_total",] == 1
    assert found["streameval_drift", "", "rows", "all"] == 100
    assert [value for key, value in found.items() if key[0] == "streameval_alarm"] == [1]


def test_the_example_rules_fire_on_series_that_a_monitor_has(tmp_path):
    subprocess.run(
        ["promtool", "test", "rules", ROOT / "tests/engines/alerts_test.yml"], check=True
    )
    subprocess.run(
        [sys.executable, ROOT / "docs/examples/make_fraud_logs.py"], cwd=tmp_path, check=True
    )
    with open(tmp_path / "chargebacks.jsonl", "a") as log:
        log.write("bad\n{")
    command = re.search(
        r"^\$ streameval follow (.*?) --state",
        (ROOT / "docs/guide/monitoring.md").read_text().replace("\\\n", " "),
        re.M,
    )
    found = scraped(tmp_path, command[1].replace('"', ""))
    assert found["streameval_alarm", "recall>=0.8", "south", "group"] == 1
    assert found["streameval_read_lag_bytes", "labels"] == 1
    assert found["streameval_source_up", "labels"] == 1
    assert found["streameval_labelling", "waiting", "all"] > 0
    used = set(re.findall(r"streameval_\w+", (ROOT / "docs/examples/alerts.yml").read_text()))
    assert used - {name for name, *_ in found} == {"streameval_read_lag_records"}
