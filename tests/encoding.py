"""Encodes test signals in the containers and codecs that recorders, phones and cameras write."""

import io
from functools import cache
from pathlib import Path

import av
import numpy as np
import soundfile
import soxr

RATE = 16000
# File name: (muxer, codec, sample rate, muxer options)
FFMPEG_FORMATS = {
    "xing.mp3": ("mp3", "libmp3lame", RATE, {}),
    "no_xing.mp3": ("mp3", "libmp3lame", RATE, {"write_xing": "0"}),
    "mp3.wav": ("wav", "libmp3lame", RATE, {}),
    "a.mp2": ("mp2", "mp2", RATE, {}),
    "aac.m4a": ("ipod", "aac", RATE, {}),
    "alac.m4b": ("ipod", "alac", RATE, {}),
    "fragmented.mp4": ("mp4", "aac", RATE, {"movflags": "empty_moov", "frag_duration": "1000000"}),
    "a.aac": ("adts", "aac", RATE, {}),
    "opus.webm": ("webm", "libopus", 48000, {}),
    "flac.mka": ("matroska", "flac", RATE, {}),
    "aac.mkv": ("matroska", "aac", 44100, {}),
    "pcm.MOV": ("mov", "pcm_s24le", RATE, {}),
    "pcm.avi": ("avi", "pcm_s16le", RATE, {}),
    "a.wma": ("asf", "wmav2", RATE, {}),
    "a.wv": ("wv", "wavpack", RATE, {}),
    "a.ts": ("mpegts", "ac3", 32000, {}),
    "flac.oga": ("ogg", "flac", RATE, {}),
}
# File name: (format, subtype)
LIBSNDFILE_FORMATS = {
    "a.wav": ("WAV", "PCM_16"),
    "float.bwf": ("WAV", "FLOAT"),
    "adpcm.wav": ("WAV", "IMA_ADPCM"),
    "gsm.wav": ("WAV", "GSM610"),
    "a.rf64": ("RF64", "PCM_24"),
    "a.w64": ("W64", "PCM_16"),
    "a.aiff": ("AIFF", "PCM_16"),
    "a.caf": ("CAF", "PCM_16"),
    "a.au": ("AU", "PCM_16"),
    "a.sph": ("NIST", "PCM_16"),
    "a.voc": ("VOC", "PCM_16"),
    "a.flac": ("FLAC", "PCM_16"),
    "a.ogg": ("OGG", "VORBIS"),
    "a.opus": ("OGG", "OPUS"),
}
FORMATS = [*LIBSNDFILE_FORMATS, *FFMPEG_FORMATS]


@cache
def generate_signal(seconds, rate=RATE):
    """Return a frequency-modulated tone in weak noise. No two ranges of it are alike."""
    time = np.arange(round(seconds * RATE)) / RATE
    frequency = 500 + 20 * time + 150 * np.sin(2.1 * time)
    noise = 0.003 * np.random.default_rng(0).normal(size=len(time))
    signal = (0.4 * np.sin(2 * np.pi * frequency.cumsum() / RATE) + noise).astype(np.float32)
    return signal if rate == RATE else soxr.resample(signal, RATE, rate)


def encode_with_libsndfile(samples, name, rate=RATE):
    container, subtype = LIBSNDFILE_FORMATS[name]
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format=container)
    return buffer.getvalue()


def encode_with_ffmpeg(waveform, name, rate=None, with_video=False, gap_seconds=0, trim_seconds=0):
    """`gap_seconds` delays the second half's timestamps, and `trim_seconds` advances all."""
    muxer, codec, default_rate, options = FFMPEG_FORMATS[name]
    rate = rate or default_rate
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=muxer, container_options=options) as container:
        video = container.add_stream("mpeg4", rate=1, width=16, height=16) if with_video else None
        track = container.add_stream(codec, rate=rate, layout="mono")
        track.codec_context.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(waveform[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        packets = [*track.encode(frame), *track.encode(None)]
        for packet in packets[len(packets) // 2 :]:
            packet.pts = packet.dts = packet.pts + round(gap_seconds / packet.time_base)
        for packet in packets:
            packet.pts = packet.dts = packet.pts - round(trim_seconds / packet.time_base)
        if video:
            image = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
            packets = [*video.encode(image), *video.encode(None), *packets]
        container.mux(packets)
    return buffer.getvalue()


@cache
def encode_signal(name, seconds):
    if name in LIBSNDFILE_FORMATS:
        return encode_with_libsndfile(generate_signal(seconds), name)
    with_video = name.endswith((".MOV", ".mkv", ".avi"))
    return encode_with_ffmpeg(
        generate_signal(seconds, FFMPEG_FORMATS[name][2]), name, None, with_video
    )


def write_file(name, content):
    Path(name).write_bytes(content)
    return Path(name)
