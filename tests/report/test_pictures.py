import base64
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import streameval as se
from tests.kinds import KINDS

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.mark.parametrize(
    "name",
    [
        "binary_scores",
        "multilabel_tracked",
        "spans",
        "comparison",
        "grouped_sets",
        "windowed",
        "grouped_windows",
    ],
)
def test_every_supported_plot_draws_on_the_given_axes(name):
    acc = KINDS[name].filled()
    for draw in acc.plot.supported():
        figure = Figure()
        ax = figure.subplots()
        assert draw(ax=ax) is ax
        assert ax.has_data()
        figure.savefig(io.BytesIO(), format="svg")
    assert "<img" not in acc.empty_like().report().to_html()


def test_a_thousand_classes_show_the_most_confused_on_a_small_page():
    true = np.arange(5000) % 1000
    acc = se.Multiclass().update(true, np.where(true == 777, 3, true))
    ax = acc.plot.confusion_matrix(ax=Figure().subplots())
    assert ax.get_title() == "The 16 most confused of 1,000 labels"
    assert [tick.get_text() for tick in ax.get_yticklabels()[:2]] == ["777", "3"]
    assert len(acc.report().to_html()) < 2e6


def test_labels_stay_text_in_the_page_and_its_pictures():
    labels = ["<script>", "垃圾邮件", "$5 or $6^"]
    page = se.Multiclass().update(labels, labels).report().to_html()
    assert (page.count("<script>"), "<td>&lt;script&gt;</td>" in page) == (1, True)
    picture = base64.b64decode(re.search('base64,([^"]*)', page)[1]).decode()
    assert all(f">{text}</text>" in picture for text in ("&lt;script&gt;", *labels[1:]))


def test_a_report_converts_to_data_frames():
    report = KINDS["grouped"].filled().report()
    assert report.to_polars().to_dict(as_series=False) == report.labels
    assert (
        report.to_pandas("groups")["rows"].sum() == report.to_polars("groups")["rows"].sum() == 60
    )


def test_the_readme_s_picture(tmp_path):
    subprocess.run(
        [sys.executable, Path(__file__).parents[2] / "docs/examples/picture.py"],
        cwd=tmp_path,
        check=True,
    )
    assert (tmp_path / "digits.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("library", "ask", "remedy"),
    [
        ("pandas", lambda acc: acc.to_frame(), r"streameval\[pandas\]"),
        ("pandas", lambda acc: acc.report().to_pandas(), r"streameval\[pandas\]"),
        ("polars", lambda acc: acc.report().to_polars(), "pip install polars"),
    ],
)
def test_a_missing_frame_library_is_named(monkeypatch, library, ask, remedy):
    acc = se.Binary().update([0, 1], [1, 1])
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(se.InputError, match=remedy):
        ask(acc)
