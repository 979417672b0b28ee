"""Runs the manual's commands, and checks its links."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from helpers import ROOT, SHORT_RUN, run_cli
from sounds import CLASSES, generate_recording, generate_sound, write_audio, write_examples

from audiofew import Recognizer
from audiofew.embedding.loading import BUNDLED_ENCODER
from audiofew.experiment import configs, sweep

PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
    BUNDLED_ENCODER.with_name("README.md"),
]


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_documented_sweep_file_is_valid():
    Path("sweep.yaml").write_text(read_code_blocks("comparing.md", "yaml")[0])
    assert len(sweep.plan_sweep(Path("sweep.yaml"), Path("out"))) == 12


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_config_names_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", text):
        headings = re.findall(r"^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    for name in re.findall(r"--config ([a-z][\w/.]+)", text):
        assert configs.find_config(name, ROOT)


def test_result_tables_match_committed_results():
    script = runpy.run_path(str(ROOT / "docs/update_tables.py"))
    assert "<!-- table:" in script["PAGE"].read_text()
    assert script["render_page"]() == script["PAGE"].read_text()


def run_commands(commands, *options):
    for line in commands.splitlines():
        if line.startswith("audiofew "):
            arguments = shlex.split(line, comments=True)[1:]
            run_cli(*arguments, *(options if arguments[0] == "fit" else ()))


def test_readme_and_own_sounds_commands_run(capsys):
    write_examples("examples")
    write_examples("more", ["whistle"], [5])
    write_audio("new/1.wav", generate_sound("buzz", 9))
    write_audio("other/1.wav", generate_sound("knock"))
    write_audio("night.wav", generate_recording([(2, "chirp")], 5))
    run_commands(
        next(block for block in read_code_blocks("../README.md", "sh") if "enroll" in block)
    )
    Path("sounds.safetensors").unlink()
    main_commands, own_encoder = read_code_blocks("own-sounds.md", "sh")
    run_commands(main_commands)
    assert Recognizer.load("sounds.safetensors").classes == ["buzz", "whistle"]
    exec(read_code_blocks("own-sounds.md", "python")[0])
    assert "new/1.wav buzz" in capsys.readouterr().out
    write_examples("my_audio", [*CLASSES, "knock"], range(6))
    run_commands(
        own_encoder, *SHORT_RUN[:3], "--data.test_episodes=9", "--model.encoder.channels=[4,4,4,4]"
    )
    assert "my_audio" in Recognizer.load("mine.safetensors").licence


def test_detection_commands_run(capsys):
    starts = 1, 4, 8
    write_audio("night1.wav", generate_recording([(start, "chirp") for start in starts], 10))
    Path("night1.txt").write_text("".join(f"{start}\t{start + 0.6}\tbird\n" for start in starts))
    write_audio("recorder/night2.wav", generate_recording([(2, "chirp"), (5, "buzz")], 10))
    Path("truth.txt").write_text("2\t2.6\tbird\n")
    run_commands(read_code_blocks("detection.md", "sh")[0])
    assert re.search(r"\(all\) +1.000 +1.000", capsys.readouterr().out)


def test_survey_tutorial_prints_its_sample_output(capsys):
    page = "tutorial-survey.md"
    exec(read_code_blocks(page, "python")[0])
    Path("marks.csv").write_text(read_code_blocks(page, "csv")[0])
    enroll, detect, precision, activity = read_code_blocks(page, "sh")
    run_commands(enroll + detect + precision)
    sample = Path("work/sample1.csv")
    sample.write_text(sample.read_text().replace(",whistle,,", ",whistle,y,"))
    run_commands(precision + activity)
    output = "".join(capsys.readouterr())
    for expected in read_code_blocks(page, "text"):
        assert mask_probabilities(expected) in mask_probabilities(output)
    assert Path("activity.png").exists()


def mask_probabilities(text):
    """Their last digit can differ between processors."""
    return re.sub(r"0\.9\d", "0.9x", text)
