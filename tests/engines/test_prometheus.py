import http.client
import json
import socket
import subprocess
import sys


def test_promtool_accepts_the_metrics_with_odd_labels(tmp_path):
    labels = ['a"b\\', "x\ny", "垃圾", "\ud800"]
    (tmp_path / "log").write_text(
        "".join(json.dumps({"label": n, "pred": n, "g": n}) + "\n" for n in labels) + "bad\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = f"-m streameval follow log --state s --by g --show-every 0 --prometheus {port}"
    with subprocess.Popen(
        [sys.executable, *arguments.split()], cwd=tmp_path, stdout=subprocess.PIPE
    ) as follower:
        try:
            follower.stdout.readline()
            connection = http.client.HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/metrics")
            text = connection.getresponse().read()
        finally:
            follower.kill()
    assert b"streameval_rows_total 4.0" in text
    assert 'key="垃圾"'.encode() in text
    assert subprocess.run(["promtool", "check", "metrics"], input=text).returncode == 0
