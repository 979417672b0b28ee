"""Classes from text, which CLAP maps into the space of its audio embeddings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audiofew.annotations.labels import get_label_key, unify_labels
from audiofew.dsp.arrays import normalize_rows
from audiofew.embedding.clap_embedder import ClapEmbedder
from audiofew.embedding.combined import CombinedEmbedder, Member
from audiofew.errors import InputError
from audiofew.recognition.classifier import OpenSetClassifier
from audiofew.recognition.collection import check_labels

type Texts = Mapping[str, str | Sequence[str]]
"""One or more descriptions for each class."""

# Chosen on the development instruments, and on 100 clips of ESC-50.
TYPICAL_COSINE = 0.22  # between a sound and its description
SHARPNESS, GATE_SHARPNESS = 6.0, 12.0
FAMILIARITY_THRESHOLD, THRESHOLD_BESIDE_EXAMPLES = 0.35, 0.5  # of the typical cosine
EXAMPLES_PER_DESCRIPTION = 2  # the weight of a class's descriptions beside its examples


class Description(NamedTuple):
    """A description, and its unit vector in CLAP's own space."""

    label: str
    text: str
    embedding: np.ndarray


def list_texts(texts: Texts | None, class_names: Sequence[str] = ()) -> list[tuple[str, str]]:
    """Return each label and text. A label takes the spelling of an equal one in `class_names`."""
    pairs = []
    for label, items in (texts or {}).items():
        items = [items] if isinstance(items, str) else items
        if not label.strip() or not items or not all(text.strip() for text in items):
            raise InputError(f"text={label}= needs both a label and a description.", "text")
        pairs += [(label.strip(), text.strip()) for text in items]
    labels = [label for label, _ in pairs]
    check_labels(labels)
    spellings = unify_labels(labels, class_names)
    return [(spellings[label], text) for label, text in pairs]


def add_descriptions(
    known: Sequence[Description], pairs: Sequence[tuple[str, str]], members: Sequence[Member]
) -> list[Description]:
    """Return `known` and a description for each new (label, text) of `pairs`, sorted."""
    descriptions = {(item.label, item.text): item for item in known}
    if new_pairs := sorted(set(pairs) - descriptions.keys()):
        embedder = CombinedEmbedder.with_equal_weights(members).get_text_member().embedder
        assert isinstance(embedder, ClapEmbedder)
        embeddings = embedder.embed_text([text for _, text in new_pairs])
        for pair, embedding in zip(new_pairs, embeddings, strict=True):
            descriptions[pair] = Description(*pair, embedding)
    return [descriptions[pair] for pair in sorted(descriptions)]


def remove_descriptions(
    descriptions: Sequence[Description], names: Iterable[Path | str], example_classes: Sequence[str]
) -> tuple[list[Description], list[Path | str]]:
    """Return the descriptions of other classes than `names`, and the names that examples may match."""
    keys = {name: get_label_key(str(name)) for name in names}
    text_only_keys = {
        get_label_key(d.label) for d in descriptions if d.label not in example_classes
    }
    kept = [item for item in descriptions if get_label_key(item.label) not in keys.values()]
    return kept, [name for name, key in keys.items() if key not in text_only_keys]


def extend_classifier(
    classifier: OpenSetClassifier | None,
    example_counts: Mapping[str, int],
    descriptions: Sequence[Description],
    embedder: CombinedEmbedder,
) -> tuple[OpenSetClassifier, list[str]]:
    """Return a classifier that also scores the descriptions, and its sorted classes.

    Args:
        classifier: That of the examples, if there are any.
        example_counts: Those of the classes of `classifier`, in its order.
    """
    described_names = sorted({item.label for item in descriptions})
    sums = [sum(d.embedding for d in descriptions if d.label == name) for name in described_names]
    scale = np.float32(TYPICAL_COSINE * embedder.get_text_member().weight ** 0.5)
    columns = embedder.expand_text_embeddings(normalize_rows(np.array(sums))).T / scale
    if classifier is None:
        weights = np.pad(columns, ((0, 0), (0, 1)))
        settings = 0.0, SHARPNESS, FAMILIARITY_THRESHOLD, GATE_SHARPNESS
        return OpenSetClassifier(weights, columns, *settings), described_names

    class_names = sorted({*example_counts, *described_names})
    weights = np.zeros((embedder.dimension, len(class_names) + 1), np.float32)
    weights[:, [*map(class_names.index, example_counts), -1]] = classifier.weights
    references = [classifier.references]
    for name, column in zip(described_names, columns.T, strict=True):
        share = EXAMPLES_PER_DESCRIPTION / (EXAMPLES_PER_DESCRIPTION + example_counts.get(name, 0))
        index = class_names.index(name)
        weights[:, index] += share * (column - weights[:, index])
        if name not in example_counts:  # so that the familiarity passes at the text's threshold
            factor = 2 * classifier.familiarity_threshold / THRESHOLD_BESIDE_EXAMPLES - 1
            references.append(factor * column[:, None])
    extended = replace(classifier, weights=weights, references=np.hstack(references))
    return extended, class_names
