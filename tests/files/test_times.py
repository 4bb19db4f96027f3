"""Times as people write them, and windows as their calendars have them."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval as se


def log(*times):
    return {"a.csv": "label,pred,t\n" + "".join(f'1,1,"{each}"\n' for each in times)}


def starts(ran):
    return [each["start"] for each in ran.json["windows"]]


@pytest.mark.parametrize(
    "text",
    [
        "2024/05/13 08:00",
        "2024-5-13 8:00",
        "13 May 2024 08:00",
        "13-MAY-2024 08:00:30",
        "May 13th, 2024, 8:00 AM",
        "13.05.2024 08:00",
        "13.5.2024 10:00 CEST",
        "2024-05-13 08:00:00 UTC",
        "2024-05-13 10:00 Europe/Berlin",
        "2024-05-13T10:00+02:00[Europe/Berlin]",
        "2024-05-13t08:00:00.5z",
        "2024-05-13T08:00:60Z",
        "Mon, 13 May 2024 03:00:00 -0500",
        "13/May/2024:13:30:00 +0530",
        "2024-05-13 10:00:00 +0200 CEST",
        "20240513080000",
    ],
)
def test_spellings(run, text):
    ran = run("score a.csv --time t --every 1m --format json", files=log(text))
    assert (starts(ran), ran.err) == (["2024-05-13T08:00:00+00:00"], "")


@pytest.mark.parametrize(
    ("times", "flags", "message"),
    [
        (["13/05/2024"], "", "--time-format '%d/%m/%Y' or '%m/%d/%Y'"),
        (["2024-05-13 08:00 IST"], "", "does not name one time zone"),
        (["31 Feb 2024"], "", "line 2"),
        (["31/02/2024"], "--time-format %d/%m/%Y", "is not a time of the form '%d/%m/%Y'"),
        (["2024-01-02"], "--time-format %d/%m/%Y", "is not a time of the form"),
        ([20240105, 20240106, 20241350], "", "line 4"),
        ([1], "--time-format DD/MM", "nor a format that has a year"),
        ([1], "--time-format %d/%M/%Y", "nor a format that has a year"),
        ([1], "--timezone Mars/Olympus", "not the name of a time zone"),
        ([1], "--every 5 --timezone Europe/Berlin", "counts steps"),
    ],
)
def test_refusals(run, times, flags, message):
    ran = run("score a.csv --time t", flags, files=log(*times))
    assert (ran.status, message in ran.err) == (2, True), ran.err


@pytest.mark.usefixtures("any_blocks")
@pytest.mark.parametrize(
    ("times", "flags", "days"),
    [
        ([20240105, 20240220, 20240320], "", ["2024-01-05", "2024-02-20", "2024-03-20"]),
        ([20240105, 20240220], "--unit s", ["1970-08-23"]),
        ([2024050108, 2024060208], "", ["2024-05-01", "2024-06-02"]),
        (["1/5/24_20_UTC"], "--time-format %d/%m/%y_%H_%Z --timezone Japan", ["2024-05-02"]),
        ([45296.5], "--time-format excel", ["2024-01-05"]),
        (["02/01/2024", "3/1/2024"], "--time-format %d/%m/%Y", ["2024-01-02", "2024-01-03"]),
        (["02/01/2024"], "--time-format %m/%d/%Y", ["2024-02-01"]),
        (["13 May 2024", "14.05.2024"], "", ["2024-05-13", "2024-05-14"]),
    ],
)
def test_days(run, times, flags, days):
    ran = run("score a.csv --time t --every day --format json", flags, files=log(*times))
    assert [start[:10] for start in starts(ran)] == days
    assert not ran.err


def test_a_resumed_follower_takes_no_small_number_for_seconds(run):
    command = "follow a.csv --state s --once --time t --every day --format json"
    run(command, files=log(20240105))
    found = run(command, files=log(20240105, 7, 20240106)).json
    assert ([w["start"][:10] for w in found["windows"]], found["skipped"]) == (
        ["2024-01-05", "2024-01-06"],
        1,
    )


def test_a_far_date_in_the_old_parquet_type_is_refused(run):
    table = pa.table({"label": [1], "pred": [1], "t": [datetime(9999, 12, 31)]})
    pq.write_table(table, "a", use_deprecated_int96_timestamps=True)
    assert "not a plausible time" in run("score a --time t").err


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "UTC"]
)
@pytest.mark.parametrize(("every", "period"), [("day", "D"), ("week", "W"), ("month", "M")])
def test_calendar_windows_are_those_of_pandas(zone, every, period):
    seconds = np.random.default_rng(0).integers(1_700_000_000, 1_740_000_000, 20_000)
    aware = pd.Series(pd.to_datetime(seconds, unit="s", utc=True)).dt.tz_convert(zone)
    naive, ones = aware.dt.tz_localize(None), np.ones(len(seconds), int)
    expected = naive.dt.to_period(period).value_counts().sort_index()
    template = se.Windowed(se.Binary(), every, keep=999, timezone=zone)
    acc = template.copy().update(ones, ones, time=seconds)
    found = [(each["start"][:10], each["rows"]) for each in acc.report().windows]
    assert found == [(str(p.start_time.date()), rows) for p, rows in expected.items()]
    for times in (aware, naive):
        for held in (times, pa.array(times), pl.from_pandas(times), times.astype(str).tolist()):
            assert template.copy().update(ones, ones, time=held) == acc


def test_a_repeated_hour_makes_two_windows_and_a_long_day_one():
    times = [f"2024-10-27T{hour:02}:30Z" for hour in (0, 1, 22, 23)]
    acc = se.Windowed(se.Binary(), "1h", timezone="Europe/Berlin").update(
        [1] * 4, [1] * 4, time=times
    )
    assert [start.isoformat()[11:] for start in acc.buckets()][:2] == [
        "02:00:00+02:00",
        "02:00:00+01:00",
    ]
    days = acc.coarsened("day")
    assert [each.rows for each in days.buckets().values()] == [3, 1]
    assert (days.last("day").rows, days.last("1d", end="2024-10-28").rows) == (1, 3)
    months = days.coarsened("month")
    assert list(months.buckets()) == [datetime(2024, 9, 30, 22, tzinfo=UTC)]
    assert (months.last("3 months").rows, months.coarsened("year").every) == (4, "year")
    with pytest.raises(se.InputError, match="not a multiple"):
        months.coarsened("week")
    with pytest.raises(se.MergeError, match="timezone is 'Europe/Berlin' in one and 'UTC'"):
        acc.merge(se.Windowed(se.Binary(), "1h"))


def test_hours_start_on_the_zones_own():
    acc = se.Windowed(se.Binary(), "hour", timezone="Asia/Kolkata")
    (start,) = acc.update(1, 1, time="2024-05-13 08:15").buckets()
    assert start.isoformat() == "2024-05-13T08:00:00+05:30"
