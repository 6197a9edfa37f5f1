import os
import shutil
from urllib.parse import quote

import pytest
from library.hospital_files import write_classic

from AtlasReplayLib.batch.running import run_batch

MARKUP_NAME = "<img src=x onerror=\"document.title='x'\"> & $ok #1 前.nii"
OFFLINE_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
)  # fmt: skip


@pytest.fixture
def a_browser(tmp_path):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on the PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*OFFLINE_FLAGS, *as_root, f"--user-data-dir={tmp_path / 'profile'}"):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        yield browser


def test_the_page_shows_doubtful_cases_first_by_itself(write_scans, tmp_path, a_model, a_demo, a_browser):
    folder = write_scans(MARKUP_NAME)
    (folder / "broken.nii").write_text("no scan")
    write_classic(a_demo[0], folder / "tagged as T1", EchoTime=9)
    rows = run_batch(folder, tmp_path / "out", model=a_model)
    page = (tmp_path / "out" / "review.html").rename(tmp_path / "alone.html")
    a_browser.get(page.as_uri())

    def each(selector, value):
        return a_browser.execute_script(f"return [...document.querySelectorAll('{selector}')].map(e => e.{value})")

    assert each(".verdict", "textContent") == ["review", "failed", "ok"]
    assert each(".scan", "textContent") == ["tagged as T1/", "broken.nii", MARKUP_NAME]
    assert "T1" in each(".reason", "textContent")[0]
    assert each("img", "naturalWidth") == [600, 600]
    assert each("article a", "getAttribute('href')")[1] == quote(rows[0].mask)
    assert a_browser.title == "AtlasReplay batch review"
    assert a_browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_cases_are_filtered_and_sorted_and_show_every_slice_on_demand(write_scans, tmp_path, a_model, a_browser):
    from selenium.webdriver.support.ui import Select, WebDriverWait

    folder = write_scans("case10.nii", "case9.nii")
    (folder / "list.csv").write_text("scan,psa\ncase10.nii,4\nlost.nii,\ncase9.nii,9\n")
    run_batch(folder / "list.csv", tmp_path / "out", model=a_model)
    a_browser.get((tmp_path / "out" / "review.html").as_uri())

    def shown(control, value):
        Select(a_browser.find_element("id", control)).select_by_visible_text(value)
        return [each.text for each in a_browser.find_elements("class name", "scan") if each.is_displayed()]

    assert shown("order", "name") == ["case9.nii", "case10.nii", "lost.nii"]
    assert shown("order", "doubt") == ["lost.nii", "case10.nii", "case9.nii"]
    assert shown("show", "ok") == ["case10.nii", "case9.nii"]
    assert shown("order", "PSA density") == ["case9.nii", "case10.nii"]
    a_browser.find_element("id", "search").send_keys("E9")
    assert shown("show", "all") == ["case9.nii"]
    assert not a_browser.find_elements("css selector", "details img")
    a_browser.find_element("tag name", "summary").click()
    width = "return document.querySelector('details img')?.naturalWidth"
    assert WebDriverWait(a_browser, 20).until(lambda _: a_browser.execute_script(width)) == 1000
