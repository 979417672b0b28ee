"""Creating and updating an index."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import submitit
from helpers import ROOT, get_error_message, limit_file_size, run_cli
from sounds import RATE, generate_recording, generate_sound, write_audio

from audiofew import InputError, SoundIndex
from audiofew.embedding.loading import load_embedder
from audiofew.index import building, store, writer
from audiofew.index.windows import WindowEmbedder
from audiofew.utils import slurm
from audiofew.utils.progress import observe_progress
from audiofew.utils.tensor_file import write_tensor_file


def read_contents(index):
    """Map each file's name to the bytes of its rows."""
    snapshot = index.get_snapshot()
    return {
        Path(file.path).name: [part.tobytes() for part in snapshot.rows.select(file.row_slice)]
        for file in snapshot.files
    }


def get_names(paths):
    return [Path(path).name for path in paths]


@pytest.fixture
def audio(archive):
    return Path(shutil.copytree(archive, "audio"))


def test_update_notices_new_changed_moved_and_deleted_files(audio):
    write_audio(audio / "d.wav", generate_sound("buzz"))
    index = SoundIndex.build(audio, audio / "index")
    (audio / "site1/a.wav").rename(audio / "site2/moved.wav")
    (audio / "site1/b.wav").unlink()
    status = (audio / "d.wav").stat()
    write_audio(audio / "d.wav", generate_sound("chirp"))
    os.utime(audio / "d.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    write_audio(audio / "new.wav", generate_sound("whistle"))
    update = index.update(audio)
    assert get_names(update.embedded) == ["d.wav", "new.wav"]
    assert get_names(update.reused) == ["moved.wav"]
    assert get_names(update.removed) == ["a.wav", "b.wav"]
    assert get_names(update.unchanged) == ["c.wav"]
    assert read_contents(index) == read_contents(SoundIndex.build(audio, "fresh"))


def test_update_keeps_other_directories_also_while_they_are_offline(audio):
    index = SoundIndex.build(audio / "site1", "index")
    (audio / "site1").rename("unmounted")
    update = index.update([audio / "site1", audio / "site2"])
    assert get_names(update.errors) == ["site1"]
    assert not index.update(audio / "site2").removed
    assert len(index.files) == 3


def test_update_compacts_without_disturbing_a_reader(audio):
    index = SoundIndex.build(audio, "index")
    snapshot = index.get_snapshot()
    expected = snapshot.rows.vectors.copy()
    shutil.rmtree(audio / "site1")
    index.update(audio)
    (vectors_path,) = Path("index").glob("vectors-*")
    assert vectors_path.stat().st_size == expected.size / 3
    assert np.array_equal(snapshot.rows.vectors, expected)
    assert np.array_equal(index.get_snapshot().rows.vectors, expected[-len(expected) // 3 :])


def test_index_follows_recordings_that_move_with_it(audio):
    SoundIndex.build(audio, audio / "index")
    audio.rename("elsewhere")
    index = SoundIndex("elsewhere/index")
    assert all(Path(file.path).exists() for file in index.files)
    assert not index.update("elsewhere").embedded
    assert len(index.files) == 3


def test_index_command_loses_only_a_broken_file(audio, index):
    (audio / "broken.wav").write_text("no audio")
    write_audio(audio / "silent.wav", np.zeros(3 * RATE))
    message = get_error_message("index", audio, "--output", "index")
    assert "1 of 5 file(s) failed" in message
    assert "broken.wav" in message
    assert read_contents(SoundIndex("index")) == read_contents(index) | {"silent.wav": [b"", b""]}


def test_update_removes_a_file_that_became_unusable(audio):
    index = SoundIndex.build(audio, "index")
    (audio / "site1/a.wav").write_text("no audio")
    assert get_names(index.update(audio).removed) == ["a.wav"]


def test_index_keeps_a_name_that_is_not_utf_8():
    path = write_audio("a.wav", generate_sound("buzz")).rename(os.fsdecode(b"caf\xe9.wav"))
    assert SoundIndex.build(path, "index").files[0].path == str(path.absolute())


KILLED_SCRIPT = """
import os, signal, sys
from audiofew.index import building, writer
writer.COMMIT_INTERVAL, sync_counts = -1, iter(range(int(sys.argv[1]), -1, -1))
os.fsync = lambda descriptor: next(sync_counts) or os.kill(os.getpid(), signal.SIGKILL)
building.update_index("audio", "index")
"""


@pytest.mark.parametrize(("sync_count", "saved_count"), [(1, 0), (5, 1)])
def test_update_resumes_after_sigkill(audio, index, sync_count, saved_count):
    process = subprocess.run([sys.executable, "-c", KILLED_SCRIPT, str(sync_count)])
    assert process.returncode == -signal.SIGKILL
    resumed = SoundIndex.build(audio, "index")
    assert len(resumed.last_update.unchanged) == saved_count
    assert read_contents(resumed) == read_contents(index)


def test_update_survives_a_full_disk(audio, index):
    resumed = SoundIndex.build(audio / "site1", "index")
    expected = read_contents(resumed)
    with limit_file_size(Path("index/vectors-0.bin").stat().st_size + 500):
        assert "vectors-0.bin" in get_error_message("index", audio, "--output", "index")
    assert read_contents(SoundIndex("index")) == expected
    resumed.update(audio)
    assert read_contents(resumed) == read_contents(index)


def test_update_serves_readers_and_keeps_its_work_when_cancelled(audio, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_INTERVAL", -1)
    hits = []

    def search_and_cancel(fraction):
        if (reader := SoundIndex("index")).files:
            hits.extend(reader.search((generate_sound("chirp"), RATE), localize=False))
            raise KeyboardInterrupt

    @contextmanager
    def observe(description):
        yield search_and_cancel

    with observe_progress(observe), pytest.raises(KeyboardInterrupt):
        SoundIndex.build(audio, "index")
    assert set(get_names(hit.file for hit in hits)) == {"a.wav"}
    assert get_names(SoundIndex.build(audio, "index").last_update.unchanged) == ["a.wav"]


def test_concurrent_updates_keep_both(audio, index):
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(SoundIndex.build, [audio / "site1", audio / "site2"], ["index"] * 2))
    assert read_contents(SoundIndex("index")) == read_contents(index)


@pytest.fixture
def local_slurm(monkeypatch):
    """Runs the tasks of a job array in this process."""

    class Executor(submitit.DebugExecutor):
        def update_parameters(self, **parameters):
            assert parameters["time"] == 5

    monkeypatch.setattr(submitit, "SlurmExecutor", Executor)
    monkeypatch.setattr(slurm, "POLL_INTERVAL", 0)


@pytest.mark.parametrize("is_real", [False, pytest.param(True, marks=pytest.mark.slurm)])
def test_shards_merge_to_the_same_index(audio, index, request, is_real):
    if not is_real:
        request.getfixturevalue("local_slurm")
    (audio / "broken.wav").write_text("no audio")
    options = "--slurm", "time=5", "cpus_per_task=1", "--shards", 2
    assert "1 of 4 file(s)" in get_error_message("index", audio, "--output", "index", *options)
    for name in ("windows-0.bin", "vectors-0.bin"):
        assert Path("index", name).read_bytes() == (index.directory / name).read_bytes()
    assert not Path("index", building.SHARDS_NAME).exists()


def test_failed_shard_loses_only_its_unfinished_files(audio, local_slurm, monkeypatch):
    index_shard = building._index_shard

    def fail_after_one_file(directory, paths):
        index_shard(directory, paths[:1])
        raise RuntimeError

    monkeypatch.setattr(building, "_index_shard", fail_after_one_file)
    monkeypatch.setattr(submitit.DebugJob, "done", lambda job: True)
    monkeypatch.setattr("pdb.post_mortem", lambda: None)  # the executor starts a debugger
    update = building.update_index(audio, "index", slurm=slurm.SlurmConfig(2, {"time": 5}))
    assert get_names(update.embedded) == ["a.wav", "b.wav"]
    assert "c.wav: its Slurm task failed" in "".join(update.errors.values())


def test_update_refuses_other_settings_by_name(audio, trained_run):
    run_cli("index", audio / "site2", "--output", "index", "--band", 1000, 5000)
    for options, expected in {
        ("--band", 0, 4000): "from 1,000 to 5,000 Hz, so it cannot take --band (0, 4000)",
        ("--channel", 1): "the mix of all channels, so it cannot take --channel 1",
        (
            "--encoder",
            trained_run,
        ): f"bundled, whose vectors differ from those of --encoder {trained_run}",
    }.items():
        assert expected in get_error_message("index", audio, "--output", "index", *options)
    assert len(SoundIndex.build(audio, "index", encoder="bundled").files) == 3


def test_index_holds_its_own_encoder(audio, trained_run):
    SoundIndex.build(audio / "site2", "index", encoder=shutil.copytree(trained_run, "run"))
    shutil.rmtree("run")
    index = SoundIndex.build(audio, "index")
    assert index.config.encoder == "run"
    assert len(index.search(audio / "site1/a.wav", 1, 1.6, top_k=3)) == 3


def test_index_refuses_a_directory_with_other_files(audio):
    assert "holds files, but no index" in get_error_message("index", audio, "--output", audio)
    assert "missing.wav" in get_error_message("index", "missing.wav", "--output", "index")
    assert not Path("index").exists()


def test_open_refuses_a_newer_or_damaged_index(index):
    for name in ("newer", "truncated", "garbage"):
        shutil.copytree(index.directory, name)
    with closing(sqlite3.connect(f"newer/{store.DATABASE_NAME}")) as connection:
        connection.execute(f"PRAGMA user_version = {store.FORMAT + 1}")
    os.truncate("truncated/vectors-0.bin", 1000)
    Path("garbage", store.DATABASE_NAME).write_text("no database" * 100)
    causes = {"newer": "newer", "truncated": "damaged", "garbage": "cannot be used", ".": "not an"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            SoundIndex(name)


def test_format_1_opens_searches_and_updates():
    """The fixture omits the encoder's file and the audio, which are large."""
    shutil.copytree(ROOT / "tests/formats/index-1", "index")
    write_tensor_file(Path("index", store.ENCODER_NAME), *load_embedder().to_state())
    write_audio("audio/night.wav", generate_recording([(1, "buzz"), (4, "chirp")], seconds=6))
    index = SoundIndex("index")
    hit = index.search((generate_sound("chirp"), RATE))[0]
    assert (hit.file, hit.is_event) == (os.path.abspath("audio/night.wav"), True)
    assert hit.start == pytest.approx(4, abs=0.15)
    stored = index.get_snapshot().rows.dequantize()
    fresh = SoundIndex.build("audio", "fresh").get_snapshot().rows.dequantize()
    assert np.vecdot(stored, fresh).min() > 0.999
    write_audio("audio/new.wav", generate_sound("whistle"))
    assert get_names(index.update("audio").embedded) == ["new.wav"]


@pytest.mark.parametrize("sample_count", [1, 300, 30720, 30900, 384000, 384001, 420000])
def test_windows_cover_a_stream_whatever_its_chunks(index, sample_count):
    embedder = WindowEmbedder(index.embedder, index.config.hop_seconds, has_upper_views=True)
    waveform = np.random.default_rng(0).normal(size=sample_count + 1).astype(np.float32)
    rows = embedder.embed_stream([waveform], RATE)
    chunked = embedder.embed_stream(np.array_split(waveform, 7), RATE)
    assert np.array_equal(rows.vectors, chunked.vectors)
    positions = rows.windows["position"].tolist()
    assert positions == list(range(len(positions)))
    assert -0.01 < (positions[-1] + 2) * 0.96 - sample_count / RATE <= 1.92
    assert np.linalg.norm(rows.dequantize(), axis=1) == pytest.approx(1, abs=1e-4)
