"""What `follow` says when it is stopped, has just started, or cannot judge an alarm."""

import re
import signal
import threading

import pytest

import streameval as se
from streameval.following.session import Session

ONCE = "follow log --time t --every 1 --once --state s --format table"


def falling_log():
    rows = ["label,pred,t"]
    for day in range(28):
        found = (32 if day < 20 else 23) + day % 3 - 1
        rows += [f"a,a,{day}"] * found + [f"a,b,{day}"] * (33 - found) + [f"b,b,{day}"] * 67
    return {"log": "\n".join(rows) + "\n"}


def signal_after(monkeypatch, steps, number):
    step = Session.step
    remaining = iter(range(steps - 1, -1, -1))

    def interrupted(self, must_settle):
        has_caught_up = step(self, must_settle)
        if next(remaining, None) == 0:
            signal.raise_signal(number)
        return has_caught_up

    monkeypatch.setattr(Session, "step", interrupted)


LATE = {
    "p": "id,pred,t\n" + "".join(f"{row},{row % 2},{row // 20}\n" for row in range(200)),
    "l": "id,label\n" + "".join(f"{row},{row % 2}\n" for row in range(200)),
}
FOLLOW_LATE = "follow p --truth l --id id --time t --every 1 --state s --alarm accuracy>=0.5"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("flags", ["--once", "--once --format table"])
def test_once_gives_no_verdict_if_it_is_stopped_early(run, monkeypatch, number, flags):
    signal_after(monkeypatch, 1, number)
    ran = run(FOLLOW_LATE, flags, files=LATE)
    assert (ran.status, ran.out) == (130, "")
    assert "stopped early" in ran.err
    assert run(FOLLOW_LATE, flags).status == 0
    assert se.load("s").rows == 200


def test_no_verdict_passes_in_python_if_once_is_stopped_early(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("label,pred\n" + "a,a\nb,b\n" * 50)
    checks = se.Checks(require="accuracy>=0.5")
    stop = threading.Event()
    with se.follow(se.Multiclass(), log, state=tmp_path / "s", once=True, checks=checks) as once:
        once.run()
        assert once.verdicts[0]["verdict"] == "passed"
        stop.set()
        once.run(stop=stop)
        assert once.verdicts[0]["verdict"] == "inconclusive"


def test_a_service_does_not_judge_aloud_before_its_first_round(run, monkeypatch):
    signal_after(monkeypatch, 6, signal.SIGTERM)
    ran = run(FOLLOW_LATE, files=LATE)
    assert ran.status == 0
    assert "inconclusive" not in ran.err


def test_an_early_fall_under_a_bound_has_a_remedy_that_works(run):
    said = run(ONCE, "--alarm recall[a]>=0.85", files=falling_log()).out
    assert "under the bound of 0.85, so treat it as a fall" in said
    assert "reset" not in said
    remedy = re.search(r"--alarm-reference \d+", said)[0]
    assert "Alarm: recall[a] fell" in run(ONCE, "--alarm recall[a]>=0.85", remedy).out


def test_the_reset_that_is_recommended_moves_the_reference(run):
    alarm = "--alarm recall[a] --alarm-reference 25"
    said = run(ONCE, alarm, files=falling_log()).out
    remedy = re.search(r"--reset-reference \d+", said)[0]
    assert "7 closed windows, and 26 are needed" in run(ONCE, alarm, remedy).out


def test_an_alarm_on_a_mistyped_label_names_the_labels(run):
    ran = run(ONCE, "--alarm recall[A]>=0.85", files=falling_log())
    assert ran.status == 1
    assert "'A' is not one of the labels seen" in ran.out
