"""Times the web app as a user sees it: from a key press in Chromium to the result on the page.

It writes a ten-hour recording of 3.5 GB to a temporary directory.
"""

import argparse
import os
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import soundfile
from playwright.sync_api import Browser, Page, sync_playwright
from threadpoolctl import threadpool_limits

from audiofew.web.demo import write_demo
from audiofew.web.project import Project
from audiofew.web.records import Box
from audiofew.web.server import Server

SAMPLE_RATE = 48_000
RECORDING_COUNT, SITE_COUNT = 10_000, 20
REPEAT_COUNT = 5
DEMO_BOX = Box(
    id="demo",
    recording="marsh/20260501_050000.flac",
    start=8.3,
    end=9.1,
    low=2400,
    high=4800,
    label="whistler",
)


def measure_seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def print_times(title: str, times: list[float], target: float) -> None:
    summary = f"median {statistics.median(times):.3f} s, worst {max(times):.3f} s"
    print(f"{title:56}{summary} (target {target:g} s)", flush=True)


def wait_for_element(page: Page, selector: str, text: str = "") -> None:
    """Poll on each frame. Playwright's own waiting backs off, which would add to the time."""
    script = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
    page.wait_for_function(script, arg=[selector, text], timeout=120_000)


@contextmanager
def open_app(browser: Browser, root: Path, screen: str) -> Iterator[tuple[Page, Project]]:
    with Project(root, root.with_name(f"{root.name}-project")) as project:
        server = Server(project, port=0)
        viewport = {"width": 1440, "height": 800}
        with (
            server.run_in_thread(),
            browser.new_context(viewport=viewport, bypass_csp=True) as tabs,
        ):
            page = tabs.new_page()
            page.goto(f"{server.url}#{screen}")
            yield page, project


def time_long_recording(browser: Browser, root: Path, hours: float, suffix: str) -> None:
    root.mkdir()
    generator = np.random.default_rng(0)
    minute = generator.integers(-300, 300, 60 * SAMPLE_RATE, np.int16)
    with soundfile.SoundFile(root / f"long.{suffix}", "w", SAMPLE_RATE, 1) as file:
        for _ in range(round(60 * hours)):
            file.write(minute)
        file.flush()
    with open_app(browser, root, f"mark?recording=long.{suffix}&start=30&end=37.5") as (page, _):
        wait_for_element(page, "canvas[aria-busy=false]")  # the view is 8 times that interval

        def show_minute() -> None:
            page.keyboard.press("Enter")
            wait_for_element(page, "canvas[aria-busy=false]")

        times = []
        for seconds in generator.uniform(0, 3600 * hours, 2 * REPEAT_COUNT):
            page.get_by_label("Go to time").fill(f"{seconds:.0f}")
            times.append(measure_seconds(show_minute))
    print_times(f"A random minute of {hours:g} h of 48 kHz {suffix.upper()} appears", times, 0.5)


def time_listing(browser: Browser, root: Path) -> None:
    for index in range(RECORDING_COUNT):
        start_time = datetime(2026, 5, 1) + timedelta(minutes=10 * index)
        path = root / f"site{index % SITE_COUNT}" / f"{start_time:%Y%m%d_%H%M%S}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.zeros(800), 8000)
    start = time.perf_counter()
    with Project(root, root.with_name("first-scan")):
        print_times(
            f"{RECORDING_COUNT:,} recordings are scanned at start-up",
            [time.perf_counter() - start],
            1,
        )
    with open_app(browser, root, "mark") as (page, _):

        def reload_list() -> None:
            page.reload(wait_until="commit")
            wait_for_element(page, ".recordings > a")

        wait_for_element(page, "canvas[aria-busy=false]")
        times = [measure_seconds(reload_list) for _ in range(REPEAT_COUNT)]
    print_times("The page loads, rescans and lists them", times, 1)


def time_review(browser: Browser, root: Path) -> None:
    write_demo(root)
    with open_app(browser, root, "review") as (page, project):
        project.boxes.add_boxes([DEMO_BOX])
        project.add_review_page()

        def decide(key: str) -> None:
            with page.expect_response("**/api/cards/*"):  # which follows the write to disk
                page.keyboard.press(key)

        def show_next_page(number: int) -> None:
            page.keyboard.press("Enter")
            wait_for_element(page, ".page:has(.card canvas)", f"Page {number} of")

        decision_times, page_times = [], []
        for number in range(1, REPEAT_COUNT + 1):
            wait_for_element(page, ".cards:not(:has([aria-busy=true]))")
            for card in project.store.read_page("review", number).cards:
                decision_times.append(measure_seconds(decide, "y" if card.score > 0.5 else "n"))
            page_times.append(measure_seconds(show_next_page, number + 1))
    print_times("A decision is saved", decision_times, 0.1)
    print_times("A refit shows its next page, on the demo recordings", page_times, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=10)
    parser.add_argument("--format", choices=["wav", "flac"], default="wav")
    options = parser.parse_args()
    chromium = runpy.run_path(str(Path(__file__).parents[1] / "tests/chromium.py"))
    if not (executable := chromium["find_chromium"]()):
        print(f"The web benchmark is skipped: {chromium['MISSING_MESSAGE']}.", file=sys.stderr)
        return
    threadpool_limits(1, "blas")  # as the `audiofew` program does
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        directory = Path(name)
        os.environ["AUDIOFEW_CACHE"] = str(directory / "cache")
        browser = playwright.chromium.launch(executable_path=executable)
        time_review(browser, directory / "demo")
        time_listing(browser, directory / "many")
        time_long_recording(browser, directory / "long", options.hours, options.format)


if __name__ == "__main__":
    main()
