"""However a log is rotated, its rows are counted exactly, or a gap says what is in doubt."""

import bz2
import gzip
import lzma
import os
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

import streameval as se
from streameval import storage
from tests.following.logs import append, clean_pass, gaps, line, lines

ONCE = "follow app.log --state s --once"
PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture(params=["json", "csv"])
def log(request, run):
    class Log:
        """Writes the next rows. A CSV file starts with its header."""

        rows, warnings = 0, ""

        def write(self, rows, path="app.log"):
            span, self.rows = range(self.rows, self.rows + rows), self.rows + rows
            if request.param == "json":
                return append("".join(map(line, span)), path)
            is_new = not (os.path.exists(path) and os.path.getsize(path))
            text = "".join(f"{n},{n % 7},{n % 5}\n" for n in span)
            append("n,label,pred\n" * is_new + text, path)

        def follow(self, flags=""):
            ran = run(ONCE, flags)
            assert ran.status == 0, ran.err
            self.warnings += ran.err

        def is_counted_exactly(self, warning="", flags="", gap=""):
            self.follow(flags)
            self.follow(flags)
            assert warning in self.warnings if warning or gap else not self.warnings
            assert [gap in reason for reason in gaps()] == [True] * bool(gap)
            return se.load("s") == clean_pass(self.rows)

    return Log()


def restore_from_a_copy():
    for path in list(Path().iterdir()):
        shutil.copyfile(path, f"{path}~")
    for path in list(Path().glob("*~")):
        os.replace(path, str(path)[:-1])


def test_a_restored_folder(log):
    Path("app.log.5.gz").write_bytes(gzip.compress(lines(7000, 9000).encode()))
    log.write(1000), log.follow()
    os.rename("app.log", "app.log.1")
    log.write(2000), log.follow()
    restore_from_a_copy()
    log.write(5)
    assert log.is_counted_exactly()


@pytest.mark.parametrize("polls", range(16))
def test_rotation_by_renaming_and_then_copying(log, polls):
    steps = [
        lambda: os.rename("app.log", "app.log.tmp"),
        lambda: log.write(20),
        lambda: shutil.copyfile("app.log.tmp", "app.log.1"),
        lambda: os.remove("app.log.tmp"),
    ]
    log.write(100), log.follow(), log.write(10)
    for at, step in enumerate(steps):
        step()
        if polls >> at & 1:
            log.follow()
    assert log.is_counted_exactly()


@pytest.mark.parametrize("rows", [3, 300])
def test_rows_read_between_the_copy_and_the_truncation(log, rows):
    log.write(rows), log.follow()
    shutil.copyfile("app.log", "app.log.1")
    log.write(2), log.follow()
    os.truncate("app.log", 0)
    log.write(4)
    assert log.is_counted_exactly()


NAMES = [
    "app.log.{}",
    "app.log.{}.log",
    "app.log-2024-Jun-0{}",
    "app-2024-05-31T09-30-0{}Z.log",
    "app-{}.log",
    "app_{}.log",
    "app.{}.log",
]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("move", [os.rename, shutil.copyfile])
def test_two_rotations_while_it_is_down(run, log, name, move):
    log.write(10), log.follow()
    for number in (1, 2):
        log.write(10)
        move("app.log", name.format(number))
        Path("app.log").write_text("")
    log.write(10)
    if name in NAMES[-3:]:
        ran = run(ONCE)
        assert (ran.status, "or another writer's log" in ran.err) == (2, True)
    flags = f"--rotated {name.format('*')}" if name in NAMES[-3:] else ""
    assert log.is_counted_exactly(flags=flags)


@pytest.mark.parametrize("codec", PACKERS)
@pytest.mark.parametrize("first", [0, 10])
def test_it_fills_is_compressed_and_is_truncated_while_it_is_down(log, codec, first):
    log.write(first), log.follow()
    for number in (1, 2):
        log.write(500)
        Path(f"app.log.{number}.{codec}").write_bytes(PACKERS[codec](Path("app.log").read_bytes()))
        os.truncate("app.log", 0)
    log.write(3)
    assert log.is_counted_exactly()


def test_a_file_that_was_read_is_compressed_later(log):
    log.write(500), log.follow()
    os.rename("app.log", "app.log.1")
    log.write(5), log.follow()
    packed = gzip.compress(Path("app.log.1").read_bytes())
    for part in (packed[:200], packed):
        Path("app.log.1.gz").write_bytes(part)
        log.follow()
    os.remove("app.log.1")
    os.rename("app.log.1.gz", "app.log.2.gz")
    os.rename("app.log", "app.log.1")
    log.write(5)
    assert log.is_counted_exactly()


def test_a_damaged_rotation_is_a_gap(log):
    log.write(5), log.follow()
    os.rename("app.log", "app.log.2")
    Path("app.log.1.gz").write_bytes(gzip.compress(lines(900, 999).encode())[:-20])
    log.write(5)
    assert log.is_counted_exactly(gap="app.log.1.gz may be missing")


def test_another_writers_log_and_a_backup_are_not_counted(log):
    append(line(900), "app.2.log")
    log.write(10), log.follow()
    append(line(901), "app.2.log")
    append(line(902), "app.1.log")
    shutil.copyfile("app.log", "app.log.20240531")
    log.write(10), log.follow()
    append(line(903), "app.1.log")
    os.rename("app.log", "app.log.1")
    log.write(10)
    assert log.is_counted_exactly("app.1.log is not counted")


@pytest.mark.parametrize("names", ["app.log.*", "old/app.log.*", "*.[0-9]"])
def test_the_users_pattern_replaces_the_usual_names(log, names):
    os.mkdir("old")
    log.write(10), log.follow(flags := f"--rotated {names}")
    append(line(900), "app.1.log")
    for number in (1, 2):
        log.write(10)
        os.rename("app.log", f"{'old/' * ('old' in names)}app.log.{number}")
    log.write(10)
    assert log.is_counted_exactly(flags=flags)


@pytest.mark.parametrize("name", ["old/app.log.1", "day1"])
def test_a_rotation_elsewhere_is_found_but_others_may_be_missed(log, name):
    os.mkdir("old")
    log.write(10), log.follow(), log.write(10)
    os.rename("app.log", name)
    log.write(10)
    assert log.is_counted_exactly(gap="--rotated")


def test_a_link_into_another_folder(log):
    os.mkdir("pod")
    os.symlink("pod/0.log", "app.log")
    log.write(10), log.follow()
    for stamp in ("20240531-090000", "20240531-100000"):
        log.write(10)
        os.rename("pod/0.log", f"pod/0.log.{stamp}")
    log.write(10)
    assert log.is_counted_exactly()


@pytest.mark.parametrize(("unread", "after"), [(50, 100), (0, 150), (0, 50), (50, 150)])
def test_identical_rows_with_copy_and_truncate(run, unread, after):
    run(ONCE, files={"app.log": line(0) * 100})
    ran = run(ONCE, files={"app.log.1": line(0) * (100 + unread), "app.log": line(0) * after})
    cannot_be_told_from_a_backup = after >= 100 + unread
    assert any("may hold new ones" in reason for reason in gaps()) == cannot_be_told_from_a_backup
    assert cannot_be_told_from_a_backup or ran.json["rows"] == 100 + unread + after


@pytest.mark.parametrize("has_rotated", [False, True])
def test_a_position_saved_by_the_first_release_resumes(run, has_rotated):
    """It had read 100 rows, a rename, and 200 more, and took no notice of compressed files."""
    saved = Path(__file__).parents[1] / "saved" / "v1-follow" / "app.checkpoint"
    header, arrays = storage.decode(saved.read_bytes())
    header["extras"]["follow"]["options"]["file"] = os.path.abspath("app.log")
    Path("app.log.9.gz").write_bytes(gzip.compress(lines(900, 999).encode()))
    os.utime("app.log.9.gz", (1e9, 1e9))
    files = {"s": storage.encode(header, arrays), "app.log.1": lines(0, 100)}
    if has_rotated:
        files |= {"app.log.2": lines(100, 310), "app.log.3": lines(310, 320)}
    run(ONCE, files=files | {"app.log": lines(320 if has_rotated else 100, 330)})
    assert se.load("s") == clean_pass(330)


@pytest.mark.parametrize("away", [["app.log"], ["app.log", "app.log.1"]])
def test_a_log_that_is_away_for_a_while(run, log, away, tmp_path_factory):
    log.write(10), log.follow()
    os.rename("app.log", "app.log.1")
    log.write(10), log.follow(), log.write(5)
    elsewhere = tmp_path_factory.mktemp("away")
    for name in away:
        shutil.move(name, elsewhere)
    log.follow()
    assert ["is missing" in reason for reason in gaps()] == [True]
    assert run(ONCE, "--require accuracy>=0").status == 1
    for name in away:
        shutil.move(elsewhere / name, name)
    assert log.is_counted_exactly("is missing")


@pytest.mark.parametrize("name", ["app-2.log", "app.2.log", "app_31337.log"])
@pytest.mark.parametrize("first", [0, 10])
@pytest.mark.parametrize("is_rotated", [False, True])
def test_another_writers_log_counts_only_once_it_is_named(log, name, first, is_rotated):
    log.write(first), log.follow(), log.write(10)
    if is_rotated:
        os.rename("app.log", "app.log.1")
    log.write(10)
    ours = log.rows
    log.write(7, name), log.follow()
    assert (se.load("s"), gaps()) == (clean_pass(ours), [])
    assert log.is_counted_exactly("is not counted", f"--rotated {name} --rotated app.log.*")


@pytest.mark.parametrize("codec", PACKERS)
@pytest.mark.parametrize("read_before", [1, 40_000])
def test_the_only_copy_of_the_log_is_cut_short(run, log, codec, read_before):
    log.write(read_before), log.follow(), log.write(499 if read_before == 1 else 40_000)
    packed = PACKERS[codec](Path("app.log").read_bytes())
    Path(f"app.log.1.{codec}").write_bytes(packed[: -len(packed) // 10])
    os.truncate("app.log", 0)
    written = log.rows
    log.write(3), log.follow()
    rows = se.load("s").rows
    assert read_before + 3 <= rows < written
    assert ["cut short" in reason for reason in gaps()] == [True]
    assert run(ONCE, "--require accuracy>=0").status == 1
    assert run(ONCE, "--require accuracy>=0 --accept-gaps").status == 0
    os.rename(f"app.log.1.{codec}", f"app.log.2.{codec}")
    os.rename("app.log", "app.log.1")
    log.write(2)
    status = run(ONCE, "--require accuracy>=0").json
    assert (status["rows"], status["skipped"]) == (rows + 2, 0)


def edit_a_row(text):
    return text.replace("1", "11", 1)


def trim(text):
    rows = text.splitlines(keepends=True)
    header = [] if text.startswith("{") else rows[:1]
    return "".join(header + rows[len(rows) // 2 + 1 :])


@pytest.mark.parametrize("change", [edit_a_row, trim])
@pytest.mark.parametrize("rows", [3, 3000])
@pytest.mark.parametrize("how", ["in place", "by renaming", "with a backup", "via an empty file"])
def test_a_rewritten_log_stops_it_and_no_row_counts_twice(run, log, change, rows, how):
    log.write(rows), log.follow()
    text = change(Path("app.log").read_text())
    if how == "by renaming":
        Path("new").write_text("")
        os.replace("new", "app.log")
    elif how == "with a backup":
        os.rename("app.log", "app.log.bak")
    elif how == "via an empty file":
        os.truncate("app.log", 0)
        log.follow()
        assert ["was emptied" in reason for reason in gaps()] == [True]
    Path("app.log").write_text(text)
    ran = run(ONCE)
    assert (ran.status, "--if-rewritten skip" in ran.err) == (2, True)
    log.follow("--if-rewritten skip")
    log.write(5), log.follow()
    assert se.load("s") == clean_pass(rows + 5)
    assert "were skipped" in gaps()[-1]


@pytest.mark.parametrize("change", [edit_a_row, trim])
def test_a_rotation_that_leaves_old_rows_in_the_log_stops_it(run, log, change):
    log.write(100), log.follow()
    os.rename("app.log", "app.log.1")
    Path("app.log").write_text(change(Path("app.log.1").read_text()))
    assert run(ONCE).status == 2
    assert se.load("s") == clean_pass(100)


def test_few_kinds_of_row_do_not_make_a_new_file_look_old(run):
    text = "label,pred\n" + "a,a\nb,a\n" * 50
    run(ONCE, files={"app.log": text})
    os.rename("app.log", "app.log.1")
    assert run(ONCE, files={"app.log": text + "a,b\n"}).json["rows"] == 201


def test_a_log_that_starts_afresh_is_read_at_the_users_word(run, log):
    log.write(10), log.follow()
    for _ in range(2):
        os.truncate("app.log", 0)
        log.write(20), log.follow("--if-rewritten read")
        assert se.load("s") == clean_pass(log.rows)
        # The second gap is like the first, but was not accepted with it.
        assert run(ONCE, "--require accuracy>=0").status == 1
        assert run(ONCE, "--require accuracy>=0 --accept-gaps").status == 0


def test_a_log_that_is_edited_and_then_rotated_stops_it(run, log):
    log.write(10), log.follow()
    Path("app.log.1").write_text(edit_a_row(Path("app.log").read_text()))
    os.truncate("app.log", 0)
    assert "app.log.1 was edited" in run(ONCE).err


def test_an_edited_rotation_is_not_read_again(log):
    log.write(10), log.follow()
    os.rename("app.log", "app.log.1")
    log.write(10), log.follow()
    Path("app.log.2").write_text(edit_a_row(Path("app.log.1").read_text()))
    os.replace("app.log", "app.log.1")
    log.write(10)
    assert log.is_counted_exactly(gap="may be an edited copy")


def test_a_log_that_is_renamed_to_a_word_is_read_once_that_is_named(run, log):
    log.write(10), log.follow(), log.write(10)
    os.rename("app.log", "yesterday")
    log.write(10)
    assert "--rotated" in run(ONCE).err
    assert log.is_counted_exactly(flags="--rotated yesterday")
