"""Searching an index."""

import csv
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import get_error_message, run_cli
from sounds import RATE, generate_sound, write_audio, write_examples
from spectrum_embedder import SpectrumEmbedder

from audiofew import InputError, Recognizer, SoundIndex
from audiofew.index import encoders, nearest
from audiofew.index.windows import Rows
from audiofew.index.writer import IndexWriter


def test_search_locates_the_other_events_of_a_mark(index, archive, get_kind):
    Path("link").symlink_to(archive)
    hits = index.search("link/site1/a.wav", 1, 1.6, top_k=4)
    assert [get_kind(hit) for hit in hits] == ["chirp"] * 4
    assert sorted(hit.start for hit in hits) == pytest.approx([6, 7, 8.5, 10], abs=0.15)
    assert all(hit.is_event and hit.end - hit.start < 1 for hit in hits)


@pytest.mark.parametrize("localize", [True, False])
def test_search_returns_sorted_hits_that_do_not_overlap(index, localize):
    hits = index.search(generate_sound("buzz"), sample_rate=RATE, top_k=99, localize=localize)
    assert len(hits) >= 12
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for left, right in itertools.pairwise(sorted(hits)):
        assert left.file != right.file or left.end <= right.start


@pytest.mark.parametrize("seconds", [0.6, 1.5])
def test_search_locates_the_events_of_a_short_or_long_clip(index, get_kind, seconds):
    clip = np.pad(generate_sound("buzz"), round((seconds - 0.6) / 2 * RATE))
    hits = index.search((clip, RATE), top_k=3)
    assert all(0.3 < hit.end - hit.start < 1.2 for hit in hits)
    assert [get_kind(hit) for hit in hits] == ["buzz"] * 3


@pytest.mark.parametrize("sample_count", [2, 20, 200])
def test_search_accepts_a_tiny_example(index, archive, sample_count):
    assert index.search((generate_sound("knock")[500 : 500 + sample_count], RATE))
    assert index.search(archive / "site1/a.wav", 12 - sample_count / RATE, 12)


def test_search_ranks_a_collection_of_clips_by_cosine():
    index = SoundIndex.build(write_examples("clips"), "index")
    hits = index.search((generate_sound("buzz", 9), RATE), top_k=4)
    assert hits == index.search((generate_sound("buzz", 9), RATE), top_k=4, localize=False)
    assert {Path(hit.file).parent.name for hit in hits} == {"buzz"}


def test_search_spreads_limits_and_excludes_hits(index, archive, get_kind):
    example = generate_sound("chirp"), RATE
    hits = index.search(example, max_per_file=1)
    assert len({hit.file for hit in hits}) == len(hits) == 3
    others = index.search(example, top_k=2, exclude=hits)
    assert [get_kind(hit) for hit in hits + others] == ["chirp"] * 5
    assert not set(hits) & set(others)
    within = index.search(example, within=[archive / "site2", archive / "site"])
    assert {Path(hit.file).name for hit in within} == {"c.wav"}


@pytest.mark.parametrize(
    ("rate", "frequency", "seconds"), [(48000, 12e3, 0.1), (250000, 45e3, 0.005)]
)
def test_search_finds_short_calls_above_the_encoders_range(rate, frequency, seconds):
    times = np.arange(round(seconds * rate)) / rate
    waveform = np.random.default_rng(0).normal(0, 0.003, round(300 * seconds * rate))
    starts = seconds * np.arange(10, 290, 35)
    for number, start in enumerate(starts):
        sweep = (0.2 if number % 2 else -0.2) * times**2 / seconds
        call = 0.2 * np.sin(2 * np.pi * frequency * (times + sweep)) * np.hanning(len(times))
        waveform[round(start * rate) :][: len(call)] += call
    index = SoundIndex.build(write_audio("night.wav", waveform, rate), "index")
    assert index.get_snapshot().row_views.max() == (1 if rate == 48000 else 2)
    for band in (None, (0.5 * frequency, 1.1 * frequency)):
        hits = index.search("night.wav", starts[0], starts[0] + seconds, band=band, top_k=3)
        assert sorted(hit.start for hit in hits) == pytest.approx(starts[2::2], abs=seconds / 2)


def test_index_embeds_no_upper_view_of_noise():
    noise = np.random.default_rng(0).normal(0, 0.1, 3 * 96000)
    index = SoundIndex.build(write_audio("noise.wav", noise, 96000), "index")
    assert set(index.get_snapshot().row_views) == {0}


def test_search_returns_windows_of_a_missing_recording(archive, caplog):
    index = SoundIndex.build(shutil.copy(archive / "site2/c.wav", "c.wav"), "index")
    Path("c.wav").unlink()
    hit = index.search((generate_sound("chirp"), RATE))[0]
    assert hit.start < 8.8 < hit.end
    assert not hit.is_event
    assert "missing or have changed" in caplog.text


def test_search_by_recognizer_labels_its_hits(index, recognizer, get_kind):
    hits = index.search_recognizer(recognizer, top_k=8)
    assert [hit.label for hit in hits] == [get_kind(hit) for hit in hits]
    whistles = index.search_recognizer(recognizer, "whistle", top_k=2)
    assert [get_kind(hit) for hit in whistles] == ["whistle"] * 2
    with pytest.raises(InputError, match="label=owl is not a class"):
        index.search_recognizer(recognizer, "owl")


def test_search_refuses_another_encoder_or_band(index, archive, trained_run):
    other = Recognizer.enroll(write_examples("examples", ["buzz"], [0]), encoder=trained_run)
    with pytest.raises(InputError, match="index of the encoder bundled"):
        index.search_recognizer(other)
    narrow = SoundIndex.build(archive / "site2", "narrow", band=(2000, 5000))
    with pytest.raises(InputError, match="band from 2,000 to 5,000 Hz, but the sound"):
        narrow.search((generate_sound("whistle"), RATE))
    assert narrow.search((generate_sound("chirp"), RATE))[0].start == pytest.approx(8.5, abs=0.15)


def test_search_by_text_uses_the_embedder(archive, monkeypatch):
    monkeypatch.setattr(encoders, "restore_embedder", lambda *_: SpectrumEmbedder())
    index = SoundIndex.build(archive / "site2", "index", encoder=SpectrumEmbedder())
    for text, time in {"buzz": 1.8, "whistle": 5.3, "chirp": 8.8}.items():
        hit = index.search_text(text)[0]
        assert hit.start < time < hit.end == hit.start + 3


def test_nearest_codes_agree_with_an_exact_scan(index, monkeypatch):
    monkeypatch.setattr(nearest, "MAX_EXACT_ROW_COUNT", 1000)
    monkeypatch.setattr(nearest, "MIN_CANDIDATE_COUNT", 500)
    writer = IndexWriter(Path(shutil.copytree(index.directory, "index")))
    generator, real = np.random.default_rng(0), index.get_snapshot().rows.dequantize()
    for number in range(4):  # the codes are created, then extended, and the last rows have none
        vectors = (
            generator.normal(0, 0.02, (1000, real.shape[1])) + real[generator.choice(12, 1000)]
        )
        file = index.files[0]._replace(path=f"/{number}.wav")
        writer.add_file(file, Rows.quantize(vectors, np.arange(1000), 0))
        if number < 3:
            writer.optimize()
    writer.remove_files(["/1.wav"])
    snapshot = SoundIndex("index").get_snapshot()
    assert len(snapshot.codes) == snapshot.state.row_count - 1000
    is_allowed = snapshot.row_views == 0
    for query in real[:12:3]:
        rows, scores = nearest.find_nearest(snapshot, query, is_allowed, 20)
        expected = np.argsort(-(snapshot.rows.dequantize() @ query) * is_allowed)[:20]
        assert np.isin(expected, rows).mean() >= 0.95
        assert scores == pytest.approx(snapshot.rows.select(rows).dequantize() @ query, abs=1e-5)


def test_search_command_writes_the_table_and_padded_clips(index, archive):
    query = "--example", archive / "site1/a.wav", "--start", 1, "--end", 1.6, "--top_k", 2
    run_cli("search", index.directory, *query, "--output=hits.csv", "--clips=clips", "--padding=.5")
    header, *rows = csv.reader(Path("hits.csv").read_text().splitlines())
    assert header == ["file", "start", "end", "score"]
    durations = [soundfile.info(path).duration for path in sorted(Path("clips").iterdir())]
    assert durations == pytest.approx([float(r[2]) - float(r[1]) + 1 for r in rows], abs=1e-3)
    assert len(rows) == 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--text", "a dog"], "--text, because its encoder, bundled, embeds only audio"),
        (["--example", "a.wav", "--top_k", 0], "--top_k 0 must be"),
        (["--example", "a.wav", "--max_per_file", 0], "--max_per_file 0 must be"),
        (["--example", "a.wav", "--start", 0.4, "--end", 0.2], "--start 0.4 and --end 0.2"),
        (["--example", "a.wav", "--start", "nan"], "--start nan"),
        (["--example", "a.wav", "--end", 9], "within the 0.600 s of a.wav"),
        (["--example", "a.wav", "--band", 9000, 9500], "--band (9000, 9500) is invalid"),
        (["--example", "silent.wav"], "silent.wav: the example is silent"),
        (["--example", "missing.wav"], "missing.wav"),
        (["--example", "."], "--example must be one file"),
    ],
)
def test_search_command_names_invalid_input(index, options, expected):
    write_audio("a.wav", generate_sound("buzz"))
    write_audio("silent.wav", np.zeros(RATE))
    assert expected in get_error_message("search", index.directory, *options)
