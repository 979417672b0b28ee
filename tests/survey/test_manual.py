import re
import shlex
from pathlib import Path

from helpers import ROOT, run_cli
from sounds import generate_recording, write_audio

from audiofew import Recognizer
from audiofew.annotations import Event


def get_code_block(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/survey.md").read_text(), re.S)[1]


def accept_all_events():
    for table in Path().glob("work/*.csv"):
        table.write_text(table.read_text().replace(",bird,,", ",bird,y,"))


def test_survey_page_runs_as_written(capsys):
    waveform = generate_recording([(1, "chirp"), (4, "chirp"), (7, "chirp")], 9)
    recording = write_audio("field/north/20240501_050000.wav", waveform)
    Recognizer.enroll(recording, annotations=[Event("", 1, 1.6, "bird")]).save("calls.safetensors")
    for line in get_code_block("sh").splitlines():
        run_cli(*shlex.split(line, comments=True)[1:])
        accept_all_events()
    assert "bird: threshold" in capsys.readouterr().out
    assert Path("activity.csv").read_text().endswith("north,2024-05-01T05:00:00,bird,3,9.0\n")
    exec(get_code_block("python"))
    assert "event_count=3, recorded_seconds=9.0" in capsys.readouterr().out
