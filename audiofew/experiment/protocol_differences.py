"""Lists the ways in which a run's protocol differs from that of a published result."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

Options = dict[str, Any]
SPLIT_OPTIONS = "data.split_seed", "data.test_classes", "data.val_classes"


@cache
def _get_paper_options(reference: str) -> dict[str, Options]:
    """Return the paper's options by topic."""
    topics: dict[str, Options] = defaultdict(dict)
    for entry in yaml.safe_load(
        files(__package__).joinpath("papers.yaml").read_text(encoding="utf-8")
    ):
        if re.search(entry.pop("where"), reference):
            for topic, options in entry.items():
                topics[topic] |= options
    return topics


def list_protocol_differences(
    reference: str, data: dict[str, Any], options: Options
) -> Iterator[str]:
    """Yield a line for each topic. `reference` reads `SOURCE, table N on DATASET: METHOD`."""
    paper_options = _get_paper_options(reference)
    rate = paper_options["features"]["model.features.sample_rate"]
    if data["audio_rate"] < rate and data["dataset"] != "UrbanSound8K":  # its rates vary
        yield f"rate: the audio is {data['audio_rate']:,} Hz (theirs {rate:,})"

    if data["dataset"] == "Env-FSD50K":
        yield f"classes: {sum(map(len, data['split'].values()))} (theirs 108, and not listed)"
    elif reference.startswith("Wang") and "episodes" in data:
        yield "classes: the dissertation drew its own at random, and did not publish them"
    elif reference.startswith("Chou") and any(options[name] is not None for name in SPLIT_OPTIONS):
        yield "classes: set by options, where the paper has its own split"

    if "noise" in data and data["dataset"] == data["benchmark"]:
        yield "noise: a seeded reconstruction"
    elif "noise" in data:
        yield f"noise: a stand-in ({data['noise']['name']}), not the benchmark's"

    for topic, expected in paper_options.items():
        differences = [
            f"{option.partition('.')[2]} {options[option]} (theirs {value})"
            for option, value in expected.items()
            if options.get(option, value) != value
        ]
        if differences:
            yield f"{topic}: {', '.join(differences)}"
