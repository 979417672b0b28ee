"""The papers' names for combinations of components."""

from typing import Any

Options = dict[str, Any]

OTHER_OBJECTIVES = "WholeClass", "SupervisedContrastive", "MAML", "MetaCurvature"
PROTOTYPICAL = {
    ("MeanPooling", "Prototypes"): "Proto-Net",
    ("MeanPooling", "InstanceAttention"): "Proto-IA",
    ("FeatureAttention", "Prototypes"): "Proto-FA",
    ("FeatureAttention", "InstanceAttention"): "Proto-HA",
}
CHOU_HEADS = {
    "Siamese": "Siamese",
    "Matching": "Matching",
    "Relation": "Relation",
    "SimilarityEmbedding": "SEN",
    "Prototypes": "Prototypical",
}
CHOU_POOLINGS = {"MeanPooling": "", "AttentionalSimilarity": " + attentional similarity"}
SUPERVISED = {
    ("MCTAEmbedding", "TemporalAttention", "multi", "Classifier"): "MCTA-CNN",
    ("MCTAEmbedding", "TemporalAttention", "single", "Classifier"): "Single-channel",
    ("MCTAEmbedding", "TemporalAttention", "none", "Classifier"): "Non-attention",
    ("MCTAEmbedding", "SqueezeExcitation", None, "Classifier"): "SENet",
    ("MCTAEmbedding", "CBAM", None, "Classifier"): "CBAM",
    ("TSCNN10", "MeanPooling", None, "Classifier"): "TS-CNN10",
    ("AtrousCNN", "MeanPooling", None, "AttentionClassifier"): "Atrous-CNN",
}


def get_method_name(options: Options, dataset: str) -> str | None:
    """Return the papers' name for a model with these options, if they have one."""
    encoder, pooling, head = (options[f"model.{slot}"] for slot in ("encoder", "pooling", "head"))
    is_pi_model = options.get("model.consistency")
    has_other_objective = "." in options["model"] or options["model"].startswith(OTHER_OBJECTIVES)
    if has_other_objective or options.get("init_from"):
        return None
    if encoder == "ProtoCNN" and (name := PROTOTYPICAL.get((pooling, head))):
        return f"{name}-Pi".replace("Proto-HA-Pi", "HAPPi") if is_pi_model else name
    if encoder == "ChouCNN" and head in CHOU_HEADS and pooling in CHOU_POOLINGS and not is_pi_model:
        return CHOU_HEADS[head] + CHOU_POOLINGS[pooling]
    name = SUPERVISED.get((encoder, pooling, options.get("model.pooling.attention"), head))
    return (
        _get_mcta_variant_name(options)
        if name == "MCTA-CNN" and dataset.startswith("ESC")
        else name
    )


def _get_mcta_variant_name(options: Options) -> str:
    """Name a row of tables 2.1 to 2.3 or 5.1."""
    if options["model.features"] == "IMFogram":
        return "MCTA-CNN on IMFogram"
    if not options.get("model.features.deltas", True) and options["model.features.hop"] > 1000:
        return "MCTA-CNN on log-mel 4096/3700"
    if options["model.mixup"] or options["model.augment"] == "SpecAugment":
        return "MCTA-CNN + " + ("mixup" if options["model.mixup"] else "SpecAugment")
    is_augmented = options["model.augment"] != "Augmentation"
    dropout, channel_count = options["model.head.dropout"], options["model.encoder.channels"]
    if (dropout, channel_count) == (0.3, 512):
        return "MCTA-CNN" if is_augmented else "MCTA-CNN without augmentation"
    preposition = "with" if is_augmented else "without"
    return f"MCTA-CNN {preposition} augmentation; dropout {dropout:g}; {channel_count} channels"
