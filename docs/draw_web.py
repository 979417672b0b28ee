"""Draws docs/web.png: two screens of the web app, on the generated demo recordings."""

import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from audiofew.web.demo import write_demo
from benchmarks.web import DEMO_BOX, open_app, wait_for_element
from tests.chromium import find_chromium

OUTPUT = Path(__file__).with_name("web.png")
WIDTH, HEIGHT, GAP = 1280, 580, 12
OTHER_BOXES = [
    {"id": "triller", "label": "triller", "start": 2.15, "end": 3.05, "low": 3900, "high": 6400},
    {"id": "warbler", "label": "warbler", "start": 10.33, "end": 11.2, "low": 1150, "high": 2400},
]


def capture_screen(page: Page, height: int) -> Image.Image:
    page.set_viewport_size({"width": WIDTH, "height": height})
    page.wait_for_timeout(1500)
    wait_for_element(page, "body:not(:has([aria-busy=true]))", "All changes saved")
    return Image.open(io.BytesIO(page.screenshot()))


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        root = Path(directory, "demo")
        write_demo(root)
        browser = playwright.chromium.launch(executable_path=find_chromium())
        with open_app(browser, root, f"mark?recording={DEMO_BOX.recording}") as (page, project):
            others = [DEMO_BOX.model_copy(update=fields) for fields in OTHER_BOXES]
            project.boxes.add_boxes([DEMO_BOX, *others])
            page.locator(".box", has_text=DEMO_BOX.label).click()
            upper = capture_screen(page, HEIGHT)
            page.keyboard.press("f")
            wait_for_element(page, ".cards:not(:has([aria-busy=true]))")
            for key in "yyyyy":
                page.keyboard.press(key)
            lower = capture_screen(page, HEIGHT + 120)
    sheet = Image.new("RGB", (WIDTH, upper.height + GAP + lower.height), "white")
    sheet.paste(upper)
    sheet.paste(lower, (0, upper.height + GAP))
    sheet.save(OUTPUT, optimize=True)


if __name__ == "__main__":
    main()
