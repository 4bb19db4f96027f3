import os
import shutil

from playwright.sync_api import sync_playwright

import streameval as se


def test_the_page_sorts_with_no_error_and_no_request(tmp_path):
    true = ["<script>alert(1)</script>"] * 1200 + ["垃圾邮件"] * 30 + ["b"] * 200
    (tmp_path / "page.html").write_text(se.Multiclass().update(true, true).report().to_html())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.getuid() != 0
        )
        page, events = browser.new_page(viewport={"width": 375, "height": 700}, offline=True), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda each: events.append(each))
        page.on("request", lambda each: events.append(each.url))
        page.goto(address := (tmp_path / "page.html").as_uri())
        table, orders = page.locator("table").first, []
        for _ in range(2):
            table.get_by_role("button", name="support").click()
            orders.append(table.locator("tbody td:first-child").all_text_contents())
        assert orders == [["垃圾邮件", "b", true[0]], [true[0], "b", "垃圾邮件"]]
        assert (
            page.evaluate("[...document.images].map(each => each.naturalWidth > 0)") == [True] * 2
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert [each for each in events if not str(each).startswith("data:")] == [address]
