"""The page in Chromium, as a user works it. One server and one browser serve all these tests."""

import csv
import os
import shutil
import time
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pytest

import lab
from labelm.config import override
from labelm.session import Session
from labelm.studies.scan_file import Scan, write_scan

CHROMIUM = shutil.which("chromium")
if not CHROMIUM:
    pytest.skip("needs Chromium", allow_module_level=True)
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE_MS = 120_000  # the server gives way to every other process
COPIES = 101  # one more than the page shows at first


@pytest.fixture(scope="module")
def folder(sessions, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for name in ("iris", "partial"):
        shutil.copy(sessions[name], folder / f"{name}.h5")
    with Session.reopened(folder / "partial.h5") as session, session.writing():
        long_values = {"seed": 1234567890, "training.ridge": 0.000123456789012}
        session.reconfigure(override(session.config, {"name": MARKUP, "tags": ["<b>"], **long_values}))
    mean = np.array([0.7, 0.9])
    write_scan(
        Scan("grid", "task: {dataset: iris}", "accuracy", {"encoding.repeat": [1, 3]}, mean, mean, {}), folder
    )
    for number in range(COPIES):
        (folder / f"cut{number}.h5").write_bytes(b"cut")
    for path in folder.iterdir():  # or the index would read them again
        os.utime(path, (time.time() - 100,) * 2)
    return folder


@pytest.fixture(scope="module")
def open_page(folder, tmp_path_factory):
    """Opens the page at a width, and fails if its script does."""

    @contextmanager
    def opened(query, width=1280):
        with browser.new_context(viewport={"width": width, "height": 800}) as context:
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            errors = []
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(f"{url}&{query}")
            yield page
            assert errors == []

    expect.set_options(timeout=PATIENCE_MS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABELM_CACHE", str(tmp_path_factory.mktemp("cache")))
        with lab.served(folder, "--host", "127.0.0.1") as (_, url), playwright.sync_playwright() as driver:
            # Playwright itself turns background networking off.
            is_root = hasattr(os, "geteuid") and os.geteuid() == 0
            flags = ["--disable-gpu", "--disable-quic"]
            browser = driver.chromium.launch(
                executable_path=CHROMIUM, chromium_sandbox=not is_root, args=flags
            )
            yield opened
            browser.close()


def test_on_a_phone_a_stopped_run_fits_the_screen_and_its_name_stays_text(open_page):
    with open_page("watch=partial.h5&q=experiment", width=390) as page:
        expect(page.locator("#alarm")).to_contain_text("labelm resume")
        expect(page.locator("h1")).to_contain_text(MARKUP)
        expect(page.locator("#hidden rect")).to_have_count(8)
        expect(page.locator("#drift path")).to_have_count(2)
        assert page.locator("#hidden text").first.bounding_box()["height"] >= 12
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert "token" not in page.url
        assert page.locator("main img").count() == 0

        page.context.set_offline(True)
        expect(page.locator("#contact")).to_be_visible()


def test_findings_and_the_masks_of_a_wide_comb_are_laid_out_with_no_empty_card(open_page):
    nodes = [0.01] * 3 * 51
    hidden = {"lines": list(range(-25, 26)), "masks": 3, "measured": nodes, "model": nodes}

    def widen(route):
        view = route.fetch().json()
        view["run"] |= {"hidden": hidden, "findings": ["The comb is fine."], "drift": None, "events": []}
        route.fulfill(json=view)

    with open_page("watch=iris.h5&q=nothing") as page:
        page.route("**/api/live*", widen)
        bars = page.locator("#hidden rect")
        expect(bars).to_have_count(3 * 51)
        expect(page.locator("#results")).to_contain_text("The comb is fine.")
        expect(page.locator(".cards h2:visible")).to_have_count(2)
        spans = bars.evaluate_all("bars => bars.map(bar => [bar.getBBox().x, bar.getBBox().width])")
        page.unroute_all(behavior="ignoreErrors")
        assert all(left + width < right for (left, width), (right, _) in pairwise(spans))


def test_the_list_fits_the_screen_and_only_the_ticks_that_match_count(open_page):
    with open_page("watch=iris.h5&sort=-bench_seconds") as page:
        expect(page.locator("#count")).to_have_text(str(COPIES + 3))
        expect(page.locator("#head")).to_contain_text("↓")
        table, card = (page.locator(each).bounding_box() for each in ("table", "#all"))
        assert table["x"] + table["width"] <= card["x"] + card["width"] <= 1280
        assert page.locator("#sort option").count() == 9

        page.get_by_label("Tick all that match").check()
        expect(page.get_by_role("link", name="Compare 3")).to_be_visible()
        expect(page.locator("#actions")).to_contain_text(f"{COPIES} of these cannot be read")
        with page.expect_download() as download:
            page.get_by_text("Scores (CSV)").click()
        lines = download.value.path().read_text(encoding="utf-8-sig").splitlines()
        assert len(list(csv.DictReader(lines))) == COPIES + 3

        page.get_by_role("button", name="#<b>").click()
        expect(page.locator("#count")).to_have_text(f"1 of {COPIES + 3}")
        expect(page.locator("#actions a").first).to_have_attribute("href", "report?file=partial.h5")

        page.get_by_label("Search and filter").fill("digital>95")
        expect(page.locator("#complaint")).to_contain_text("digital>95%")
        expect(page.locator("#all a:visible")).to_have_text(["Help"])
