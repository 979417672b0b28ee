"""Small datasets of generated sounds, in the official datasets' layouts."""

import json
from functools import cache

import pandas as pd
import soundfile

from audiofew.datasets.synthetic import generate_clip

ESC50_CLASSES = """
    dog rooster pig cow frog cat hen insects sheep crow rain sea_waves crackling_fire crickets
    chirping_birds water_drops wind pouring_water toilet_flush thunderstorm crying_baby sneezing
    clapping breathing coughing footsteps laughing brushing_teeth snoring drinking_sipping
    door_wood_knock mouse_click keyboard_typing door_wood_creaks can_opening washing_machine
    vacuum_cleaner clock_alarm clock_tick glass_breaking helicopter chainsaw siren car_horn engine
    train church_bells airplane fireworks hand_saw
""".split()  # noqa: SIM905
URBAN_CLASSES = """
    air_conditioner car_horn children_playing dog_bark drilling engine_idling gun_shot jackhammer
    siren street_music
""".split()  # noqa: SIM905
SCENES = """
    airport bus metro metro_station park public_square shopping_mall street_pedestrian
    street_traffic tram
""".split()  # noqa: SIM905
FSD50K_CLASSES = "Bark", "Bus", "Crow", "Drill", "Frog", "Knock", "Meow", "Wind"
WORDS = "yes", "no", "up", "down", "left", "right", "on", "off"
ESC10_TARGETS = 0, 1, 10, 11, 12, 20, 21, 38, 40, 41
generate_cached_clip = cache(generate_clip)


def write_sound(path, label=0, take=0, seconds=0.25, rate=16000, **options):
    """Write clip number `take` of the synthetic class number `label`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, generate_cached_clip(label, take, seconds, rate), rate, **options)
    return path


def write_table(path, rows, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows, columns=columns.split()).to_csv(path, index=False, **options)


def write_esc50(root, clips=6, seconds=0.25):
    rows = []
    for target, category in enumerate(ESC50_CLASSES):
        for clip_index in range(clips):
            fold, source = clip_index % 5 + 1, 1000 * target + clip_index
            name = f"{fold}-{source}-A-{target}.wav"
            write_sound(root / "audio" / name, target, clip_index % 6, seconds)
            rows.append([name, fold, target, category, target in ESC10_TARGETS, source, "A"])
    write_table(root / "meta/esc50.csv", rows, "filename fold target category esc10 src_file take")
    return root


def write_urbansound8k(root):
    rows = []
    for class_index, label in enumerate(URBAN_CLASSES):
        for clip_index in range(6):
            source, fold = 1000 * class_index + clip_index, (class_index + clip_index) % 10 + 1
            name = f"{source}-{class_index}-0-0.wav"
            write_sound(root / f"audio/fold{fold}" / name, class_index, clip_index)
            rows.append([name, source, 0, 0.25, 1, fold, class_index, label])
    columns = "slice_file_name fsID start end salience fold classID class"
    write_table(root / "metadata/UrbanSound8K.csv", rows, columns)


def write_dcase(root, suffix):
    rows = [
        [
            f"audio/{scene}-city-{clip_index}-0-a.wav",
            scene,
            f"city-{10 * class_index + clip_index}",
            "a",
        ]
        for class_index, scene in enumerate(SCENES)
        for clip_index in range(6)
    ]
    for index, row in enumerate(rows):
        write_sound(root / row[0], *divmod(index, 6))
    write_table(root / "meta.csv", rows, "filename scene_label identifier source_label", sep="\t")
    for split, clip_indices in {"train": (0, 1, 2), "evaluate": (3, 4)}.items():
        split_rows = [row[:2] for index, row in enumerate(rows) if index % 6 in clip_indices]
        path = root / f"evaluation_setup/fold1_{split}.{suffix}"
        write_table(path, split_rows, "filename scene_label", sep="\t", header=suffix == "csv")


def write_fsd50k(root, durations):
    """`durations` maps comma-separated labels to the seconds of each of their clips."""
    rows = {"dev": [], "eval": []}
    for class_index, (labels, clip_durations) in enumerate(durations.items()):
        for clip_index, seconds in enumerate(clip_durations):
            subset, name = ("dev", "eval")[clip_index % 2], 100 * class_index + clip_index
            write_sound(
                root / f"FSD50K.{subset}_audio/{name}.wav", class_index, clip_index, seconds
            )
            rows[subset].append([name, f"{labels},Animal", "/m/0"])
    for subset, table in rows.items():
        write_table(root / f"FSD50K.ground_truth/{subset}.csv", table, "fname labels mids")
    return root


def write_tut2016(root):
    names = [f"audio/a{index:04}_0_30.wav" for index in range(1170)]
    for index, name in enumerate(names):
        write_sound(root / name, index % 15, seconds=0.05)
    write_table(
        root / "meta.txt", [[name, "park"] for name in names], "a b", sep="\t", header=False
    )


def write_nsynth(root):
    for subset, class_indices in {"train": range(8), "valid": (8, 9), "test": (8, 9)}.items():
        examples = {}
        for class_index in class_indices:
            instrument = f"bass_synthetic_{class_index:03}"
            for clip_index in {"train": range(6), "valid": range(4), "test": (4, 5)}[subset]:
                note = f"{instrument}-{60 + clip_index:03}-100"
                examples[note] = {"note_str": note, "instrument_str": instrument}
                write_sound(root / f"nsynth-{subset}/audio/{note}.wav", class_index, clip_index)
        (root / f"nsynth-{subset}/examples.json").write_text(json.dumps(examples))
    return root


def write_fsdkaggle2018(root):
    tables = {
        "train": ("train_post_competition.csv", "manually_verified", 1, range(4)),
        "test": ("test_post_competition_scoring_clips.csv", "usage", "Public", (4, 5)),
    }
    for subset, (table_name, column, value, clip_indices) in tables.items():
        rows = []
        for class_index, label in enumerate(FSD50K_CLASSES):
            for clip_index in clip_indices:
                freesound_id = 100 * class_index + clip_index
                name = f"{freesound_id:08x}.wav"
                write_sound(root / f"FSDKaggle2018.audio_{subset}" / name, class_index, clip_index)
                rows.append([name, label, value, freesound_id, "Attribution"])
        columns = f"fname label {column} freesound_id license"
        write_table(root / "FSDKaggle2018.meta" / table_name, rows, columns)
    return root


def write_speech_commands(root):
    for class_index, word in enumerate(WORDS):
        for speaker in range(6):
            write_sound(root / word / f"{speaker:08x}_nohash_0.wav", class_index, speaker)
    write_sound(root / "_background_noise_/pink_noise.wav")
    for name, speaker in {"testing_list.txt": 0, "validation_list.txt": 1}.items():
        (root / name).write_text("".join(f"{word}/{speaker:08x}_nohash_0.wav\n" for word in WORDS))
    return root


def write_all(data_directory):
    write_esc50(data_directory / "ESC-50")
    write_urbansound8k(data_directory / "UrbanSound8K")
    write_dcase(data_directory / "TUT-urban-acoustic-scenes-2018-development", "txt")
    write_dcase(data_directory / "TAU-urban-acoustic-scenes-2019-development", "csv")
    write_fsd50k(data_directory / "FSD50K", {leaf: [0.25] * 6 for leaf in FSD50K_CLASSES})
    write_tut2016(data_directory / "TUT-acoustic-scenes-2016-development")
    write_nsynth(data_directory / "NSynth")
    write_fsdkaggle2018(data_directory / "FSDKaggle2018")
    write_speech_commands(data_directory / "speech_commands_v0.02")
