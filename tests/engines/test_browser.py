import os
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import streameval as se
from streameval.cli.main import main

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def opened():
    """Opens a file offline. It must cause no error, dialog or request, and fit the width."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.getuid() != 0
        )
        events = []

        def open_page(path, width):
            page = browser.new_page(viewport={"width": width, "height": 700}, offline=True)
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda each: events.append(each))
            page.on("request", lambda each: events.append(each.url.replace(path.as_uri(), "data:")))
            page.goto(path.as_uri())
            assert page.evaluate("[...document.images].every(each => each.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") == width
            return page

        yield open_page
        assert [each for each in events if not str(each).startswith("data:")] == []


def test_a_table_sorts(tmp_path, opened):
    true = [SCRIPT] * 1200 + ["垃圾邮件"] * 30 + ["b"] * 200
    (tmp_path / "page.html").write_text(se.Multiclass().update(true, true).report().to_html())
    page = opened(tmp_path / "page.html", 375)
    table, orders = page.locator("table").first, []
    for _ in range(2):
        table.get_by_role("button", name="support").click()
        orders.append(table.locator("tbody td:first-child").all_text_contents())
    assert orders == [["垃圾邮件", "b", SCRIPT], [SCRIPT, "b", "垃圾邮件"]]
    assert page.locator("img").count() == 2


@pytest.mark.parametrize("groups", [3, 3000])
def test_the_verdict_is_on_the_first_screen(tmp_path, monkeypatch, opened, groups):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 300_000
    shop, day, label = (
        rng.integers(groups, size=n),
        rng.integers(7, size=n),
        rng.integers(2, size=n),
    )
    shop[: n // 10], device = 0, rng.choice(["web", "ios", SCRIPT], n)
    errors = 0.02 + 0.4 * ((shop == 0) & (day == 5)) + 0.05 * (device == SCRIPT)
    columns = {"shop": np.where(shop, np.char.add("shop ", shop.astype(str)), SCRIPT)}
    columns |= {"day": np.datetime64("2024-05-01") + day, "device": device, "label": label}
    pd.DataFrame(columns).assign(pred=label ^ (rng.random(n) < errors)).to_parquet("rows.parquet")
    flags = "--task binary --over device --by shop --time day --every day --cross --min-rows 100"
    gates = "--require f1>=0.9 --require-each recall>=0.8 --html page.html --title"
    assert main(["slices", "rows.parquet", *flags.split(), *gates.split(), SCRIPT]) == 1
    for width in (1280, 375):
        page = opened(tmp_path / "page.html", width)
        assert page.locator("h1").text_content() == SCRIPT
        period = "2024-05-01 through the window from 2024-05-07"
        assert f"rows.parquet · {period}" in page.locator(".about").text_content()
        failed = page.locator("li.failed")
        assert f"{SCRIPT} at 2024-05-06" in failed.text_content()
        assert failed.bounding_box()["y"] < 600
        assert f"device = {SCRIPT}" in page.locator("table").first.text_content()
        assert "over time" in page.locator("img").first.get_attribute("alt")
        page.screenshot(path=f"{width}.png", full_page=True)
    assert page.pdf().startswith(b"%PDF")
