"""Runs `listen` on the monitor of a null sink, in a PulseAudio server of the test's own."""

import ctypes.util
import glob
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

import pytest
from helpers import COMMAND, wait_until
from sounds import RATE, generate_recording

# PortAudio 19.6 fails an assertion if every device can be opened, so one is invalid.
ALSA_CONFIG = """
pcm.virtual { type pulse device "sink.monitor" }
pcm.invalid { type invalid }
"""

pytestmark = pytest.mark.skipif(
    not (
        shutil.which("pulseaudio")
        and shutil.which("pacat")
        and ctypes.util.find_library("portaudio")
        and glob.glob("/usr/lib*/**/alsa-lib/libasound_module_pcm_pulse.so")
    ),
    reason="needs pulseaudio, pulseaudio-utils, libportaudio2 and libasound2-plugins",
)


class SoundServer:
    def __init__(self, directory):
        self.socket = directory / "socket"
        alsa_config = directory / "alsa.conf"
        alsa_config.write_text(ALSA_CONFIG)
        self.environment = os.environ | {
            **dict.fromkeys(["XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "HOME"], str(directory)),
            "ALSA_CONFIG_PATH": str(alsa_config),
            "PULSE_SERVER": f"unix:{self.socket}",
            # Neither the server nor PortAudio may reach the machine's own services.
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={directory}/no_bus",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={directory}/no_bus",
            "JACK_DEFAULT_SERVER": directory.name,
            "JACK_NO_START_SERVER": "1",
        }

    def start(self):
        self.socket.unlink(missing_ok=True)
        command = [
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"),
            *("--realtime=no", "--high-priority=no", "--disable-shm=yes"),
            f"--load=module-null-sink sink_name=sink rate={RATE} channels=1 norewinds=1",
            f"--load=module-native-protocol-unix socket={self.socket} auth-anonymous=1",
        ]
        self.process = subprocess.Popen(command, env=self.environment, stderr=subprocess.DEVNULL)
        wait_until(self.socket.exists, 60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def play(self, waveform):
        command = ["pacat", "--device=sink", "--format=float32le", f"--rate={RATE}", "--channels=1"]
        subprocess.run(
            command, input=waveform.tobytes(), env=self.environment, check=True, timeout=60
        )


@pytest.fixture
def server():
    with tempfile.TemporaryDirectory() as directory:  # a socket's path must be short
        server = SoundServer(Path(directory))
        server.start()
        yield server
        server.kill()


@pytest.fixture
def listener(server, recognizer_path):
    options = "--device=virtual", f"--sample_rate={RATE}", "--clips=clips"
    with open("events.jsonl", "w") as stdout, open("log.txt", "w") as stderr:
        command = [*COMMAND, "listen", recognizer_path, *options]
        process = subprocess.Popen(command, env=server.environment, stdout=stdout, stderr=stderr)
    yield process
    process.kill()
    process.wait()


def wait_for_log(process, text):
    wait_until(lambda: text in Path("log.txt").read_text() or process.poll() is not None, 60)
    assert process.poll() is None, Path("log.txt").read_text()


def read_events():
    return [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]


def test_listen_survives_a_restart_of_the_sound_server(server, listener):
    intervals = []

    def play_sound(kind):
        start_time = time.time()
        server.play(generate_recording([(1.5, kind)], 3, noise=0.002))
        intervals.append((start_time, time.time()))

    wait_for_log(listener, "Listening to virtual")
    play_sound("chirp")
    wait_until(read_events, 60)
    server.kill()
    wait_for_log(listener, "Waiting for it to return")
    time.sleep(1.5)  # an attempt to reopen the device fails
    server.start()
    wait_for_log(listener, "s of audio before")
    play_sound("whistle")
    listener.terminate()
    assert listener.wait(60) == 0
    events = read_events()
    assert [event["label"] for event in events] == ["chirp", "whistle"]
    for event, (start_time, end_time) in zip(events, intervals, strict=True):
        assert start_time + 1 < datetime.fromisoformat(event["timestamp"]).timestamp() < end_time
        assert Path(event["clip"]).is_file()
    assert "2 event(s)" in Path("log.txt").read_text()


def test_listen_ends_on_ctrl_c_while_the_device_is_absent(server, listener):
    wait_for_log(listener, "Listening to virtual")
    server.play(generate_recording([], 1))
    server.kill()
    wait_for_log(listener, "Waiting for it to return")
    listener.send_signal(signal.SIGINT)
    assert listener.wait(60) == 0
    assert "Traceback" not in Path("log.txt").read_text()
    assert "; 0.00 s of audio lost" not in Path("log.txt").read_text()


def test_listen_lists_the_devices_for_an_unknown_name(server, recognizer_path):
    command = [*COMMAND, "listen", recognizer_path, "--device=absent"]
    result = subprocess.run(command, env=server.environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "--device absent" in result.stderr
    assert ": virtual" in result.stderr
