"""Takes each activity through the real server in Chromium."""

import io
import re
import time
import zipfile
from pathlib import Path

import pytest
from chromium import MISSING_MESSAGE, find_chromium
from playwright.sync_api import expect, sync_playwright
from sounds import generate_sound, write_audio
from spectrum_embedder import SpectrumEmbedder

from audiofew.detection import job
from audiofew.index import encoders
from audiofew.web.project import ProjectConfig

pytestmark = pytest.mark.skipif(not find_chromium(), reason=MISSING_MESSAGE)

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    arguments = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=arguments)


@pytest.fixture
def page(browser, server):
    """The app's first screen. A script error, or a request to another origin, fails the test."""
    errors, urls = [], []
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        page = context.new_page()
        page.goto(server.url)
        yield page
    assert not errors
    assert all(url.startswith((server.origin, "data:")) for url in urls)


def open_step(page, name):
    page.get_by_role("navigation", name="Steps").get_by_role("link", name=name).click()


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def drag_within(page, locator, origin, destination):
    """Drag between two points, which are fractions of the element's width and height."""
    box = locator.bounding_box()
    first, last = (
        (box["x"] + x * box["width"], box["y"] + y * box["height"])
        for x, y in (origin, destination)
    )
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last)
    page.mouse.up()


def wait_for_plots(page, count=1):
    expect(page.locator("canvas[aria-busy=false]")).to_have_count(count)


def wait_until_saved(page):
    expect(page.get_by_text("All changes saved")).to_be_visible()


def download_file(page, button_name):
    with page.expect_download() as download:
        click_button(page, button_name)
    return download.value.path().read_bytes()


def test_viewer_browses_zooms_and_plays(page):
    expect(page.get_by_text("4 recordings from 2 sites")).to_be_visible()
    page.get_by_role("link", name="Mark a sound").click()
    page.get_by_label("Site", exact=True).select_option("west")
    page.get_by_label("Filter").fill("06:00")
    page.get_by_role("navigation", name="Recordings").get_by_role("link").click()
    expect(page.get_by_text("west · 2026-05-01 06:00 · 12 s · 16 kHz")).to_be_visible()
    wait_for_plots(page)

    def read_pixels():
        return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")

    pixels = read_pixels()
    page.get_by_label("Contrast").fill("0.8")
    assert read_pixels() != pixels
    page.get_by_label("Highest frequency in kHz").fill("1")
    page.locator(".plot").click()
    expect(page.locator(".frequency-axis")).to_contain_text("500 Hz")
    page.mouse.wheel(0, -600)
    expect(page.locator(".time-axis")).to_contain_text("0:06.0")
    press_keys(page, "g", *"0:10", "Enter")
    expect(page.locator(".time-axis")).to_contain_text("0:10.0")
    press_keys(page, "Space")
    expect(page.locator(".time-axis")).to_contain_text("0:11.6")  # the view follows the playhead


def test_viewer_saves_each_box_edit_and_undoes_it(page, server, client):
    open_step(page, "Mark")
    wait_for_plots(page)
    drag_within(page, page.locator(".plot"), (0.25, 0.5), (0.5, 0.75))
    page.keyboard.type(f"{MARKUP}\n")
    expect(page.locator(".caption")).to_have_text(MARKUP)
    drag_within(page, page.locator(".box"), (1, 0.5), (2, 0.5))
    wait_until_saved(page)
    (box,) = client.list_boxes()
    bounds = [box[field] for field in ("start", "end", "low", "high")]
    assert bounds == pytest.approx([3, 9, 2000, 4000], rel=0.02)

    other_tab = page.context.new_page()
    other_tab.goto(f"{server.origin}/#mark")
    expect(other_tab.locator(".box")).to_have_count(1)
    press_keys(page, "Delete")
    expect(other_tab.locator(".box")).to_have_count(0)
    page.reload()
    wait_for_plots(page)
    press_keys(page, "Control+z", "Control+z", "Control+z", "Control+y", "b")
    wait_until_saved(page)
    boxes = [(box["label"], round(box["end"], 1)) for box in client.list_boxes()]
    assert boxes == [(MARKUP, 6.0), ("?", 6.6)]


def test_viewer_imports_exports_uploads_and_records(page, recording_id):
    open_step(page, "Mark")
    Path("marks.csv").write_text(f"file;start;end;label\n{recording_id};1,5;2;wren\n")
    page.get_by_text("Import or export boxes").click()
    page.get_by_label("Import tables").set_input_files("marks.csv")
    expect(page.locator(".caption")).to_have_text("wren")
    assert f"{recording_id},1.5,2.0,wren".encode() in download_file(page, "Export")

    page.get_by_text("Upload or record examples").click()
    page.get_by_label("Label of the examples").fill("bat")
    page.get_by_label("Upload").set_input_files(
        write_audio(f"{MARKUP}.wav", generate_sound("chirp"), 250_000)
    )
    expect(page.get_by_role("heading", level=1)).to_contain_text("img src=x")
    expect(page.locator(".caption")).to_have_text("bat")
    with page.expect_request(re.compile(r"/api/audio.*slowdown=10")):
        click_button(page, "Play")

    click_button(page, "Record")
    expect(page.get_by_role("button", name="Finish")).to_be_visible()
    page.wait_for_timeout(700)
    click_button(page, "Finish")
    expect(page.get_by_role("heading", level=1)).to_have_text("Microphone.webm")
    wait_for_plots(page)
    expect(page.locator(".plot-message")).to_have_count(0)


def test_find_turns_accepted_hits_into_boxes(page, project):
    open_step(page, "Find")
    page.get_by_role("link", name="Kinds of sound").click()
    click_button(page, "Group the sounds")
    page.get_by_role("button", name="Find more").first.click()
    expect(page.get_by_role("heading", name="Like the sound at")).to_be_visible()

    open_step(page, "Mark")
    wait_for_plots(page)
    drag_within(page, page.locator(".plot"), (1 / 12, 0.5), (1.6 / 12, 0.8))
    page.keyboard.type("chirp\nf")
    expect(page.get_by_role("heading", name="Like chirp at")).to_be_visible()
    wait_for_plots(page, 12)
    hit = project.store.read_page("search", 2).cards[0]
    drag_within(page, page.locator(".card .frame").first, (1, 0.5), (1.5, 0.5))
    press_keys(page, "y", "y", "z")
    expect(page.get_by_text("1 of 12 decided")).to_be_visible()
    wait_until_saved(page)
    durations = sorted(box.end - box.start for box in project.boxes.list_boxes())
    assert durations == pytest.approx([0.6, 1.5 * (hit.end - hit.start)], abs=0.03)


def test_find_searches_by_text(page, project, monkeypatch):
    monkeypatch.setattr(encoders, "restore_embedder", lambda *_: SpectrumEmbedder())
    project.config = ProjectConfig(text_encoder=SpectrumEmbedder())
    open_step(page, "Find")
    page.get_by_role("link", name="By description").click()
    page.get_by_label("Description").fill("whistle")
    press_keys(page, "Enter")
    wait_for_plots(page, 12)
    press_keys(page, "y", *"kettle", "Enter")
    expect(page.get_by_text("1 of 12 decided")).to_be_visible()
    wait_until_saved(page)
    (box,) = project.boxes.list_boxes()
    assert (box.label, box.start < 3.5 < box.end) == ("kettle", True)


def test_review_learns_from_the_keys(page, project, client):
    open_step(page, "Review")
    expect(page.get_by_text("Mark one example first")).to_be_visible()
    client.add_box()
    click_button(page, "Start reviewing")
    expect(page.get_by_text("Page 1 of 1")).to_be_visible()
    card_count = len(project.store.read_page("review", 1).cards)
    wait_for_plots(page, card_count)
    press_keys(page, "g", "y", "n", "u", "l", *"wren", "Enter", "ArrowDown", "Enter")
    expect(page.get_by_text("Page 2 of 2")).to_be_visible()
    verdicts = [decision.verdict for decision in project.decisions.read_decisions()]
    assert verdicts == ["accept", "reject", "unsure", "relabel"]
    assert {card.label for card in project.store.read_page("review", 2).cards} == {"chirp", "wren"}
    click_button(page, "Earlier page")
    expect(page.get_by_text(f"4 of {card_count} decided")).to_be_visible()


def test_detection_resumes_and_its_results_are_checked_and_exported(page, client, monkeypatch):
    search_recording, searched_names, blocked_sites = job.search_recording, [], {"west"}

    def search_unless_blocked(model, embedder, recording, channel, progress):
        while Path(recording.name).parent.name in blocked_sites:
            progress(0)  # raises once the job is cancelled
            time.sleep(0.02)
        searched_names.append(recording.name)
        return search_recording(model, embedder, recording, channel, progress)

    monkeypatch.setattr(job, "search_recording", search_unless_blocked)
    monkeypatch.setenv("AUDIOFEW_CACHE", str(Path("empty-cache").resolve()))
    client.add_box()
    open_step(page, "Detect")
    click_button(page, "Run detection")
    expect(page.get_by_text("Detecting: 50%")).to_be_visible()
    click_button(page, "Cancel")
    expect(page.get_by_text("stopped before it finished")).to_be_visible()
    blocked_sites.clear()
    click_button(page, "Resume")
    expect(page.get_by_text("12 detections in 4 recordings")).to_be_visible()
    assert len(searched_names) == 4

    page.get_by_role("link", name="Check how many are right").click()
    click_button(page, "Start checking")
    wait_for_plots(page, 12)
    press_keys(page, "n", *"y" * 11)
    page.get_by_label("0.20").check()
    expect(page.locator(".conclusion")).to_have_text("12 detections at 0.2. Right: 11.")

    open_step(page, "Export")
    expect(page.get_by_alt_text("The detections over time")).to_be_visible()
    assert download_file(page, "Download Detections").count(b",chirp,") == 12
    assert b"east,2026-05-01T05:00:00,chirp,3," in download_file(page, "Download Activity")
    assert download_file(page, "Download Decisions").count(b",accept,") == 11
    assert download_file(page, "Download Plot").startswith(b"\x89PNG")
    archive = zipfile.ZipFile(io.BytesIO(download_file(page, "Download Recognizer")))
    assert "recognizer.safetensors" in archive.namelist()


def test_page_says_when_an_edit_is_not_saved(page):
    open_step(page, "Mark")
    wait_for_plots(page)
    page.context.set_offline(True)
    press_keys(page, "b")
    expect(page.get_by_text("Not saved. The server does not answer.")).to_be_visible()
    page.context.set_offline(False)
    expect(page.locator(".box")).to_have_count(0)
