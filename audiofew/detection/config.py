"""The settings of fitting a detector."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ProposalConfig:
    """How selective the first stage is.

    Attributes:
        generic_weight: The weight of generated sounds among the negatives.
        length_variance_factor: Widens the prior on an event's length.
        min_score: A proposal below it is no candidate.
        length_preference: Added per unit of log length in suppression, so that a whole event beats
            one of its parts.
        padding_seconds: How much audio around a candidate the embedder receives.
        lead_seconds: How much audio before that shows the noise to subtract. Zero subtracts none.
    """

    generic_weight: float
    length_variance_factor: float
    min_score: float
    length_preference: float
    padding_seconds: float
    lead_seconds: float


MARK_PROPOSALS = ProposalConfig(
    generic_weight=0.1,
    length_variance_factor=1,
    min_score=-2.5,
    length_preference=1.5,
    padding_seconds=1 / 32,
    lead_seconds=0,
)
CLIP_PROPOSALS = ProposalConfig(
    generic_weight=0.02,
    length_variance_factor=3,
    min_score=0.5,
    length_preference=3,
    padding_seconds=1 / 8,
    lead_seconds=0.5,
)


@dataclass(frozen=True)
class FitConfig:
    """The calibration was fitted with these defaults, so other values need a new calibration.

    The weights of negatives are relative to the audio around the marks, which weighs about 1.

    Attributes:
        with_marks: For a class that has marks in recordings.
        with_clips: For a class of clips alone. It has no real negatives, so the first stage is more
            permissive and the embedder decides.
        max_examples: Per class. More are subsampled evenly, as for the next three limits.
        max_other_examples: Examples of other classes that serve as a class's negatives.
        max_folds: Of the leave-one-out check. Further examples share folds.
        penalty: The L2 penalty of the proposer's logistic regression.
        positive_iou: An interval that overlaps an example at least this much is a positive.
        negative_iou: An interval that overlaps every example less than this is a negative.
        context_negative_count: Random negatives from around the marks, and from the background.
        hard_negative_count: The highest-scoring real negatives, and generic ones, for the verifier.
        mix_count: Generated noise conditions for each example.
        mix_examples: With marks, the noise mixes together weigh as much as this many examples.
        background_weight: Of random intervals of the background.
        background_event_weight: Of the loudest event of each piece of background.
        hard_negative_weight: Of the highest-scoring negatives of the first fit.
        rejected_weight: Of rejected detections, if there are many.
        outside_weight: Of an interval before the first mark or after the last, against one between.
        unmarked_logit: A candidate between the marks that scores above this is taken to be an
            unmarked event, and is no negative.
        outside_logit: The same outside the marks.
    """

    with_marks: ProposalConfig = MARK_PROPOSALS
    with_clips: ProposalConfig = CLIP_PROPOSALS
    max_examples: int = 40
    max_other_examples: int = 45
    max_background_pieces: int = 30
    max_rejected: int = 100
    max_folds: int = 5
    penalty: float = 1 / 8000
    positive_iou: float = 0.75
    negative_iou: float = 0.3
    context_negative_count: int = 1000
    hard_negative_count: int = 24
    mix_count: int = 6
    mix_examples: float = 0.25
    background_weight: float = 0.3
    background_event_weight: float = 0.1
    hard_negative_weight: float = 0.25
    rejected_weight: float = 0.5
    outside_weight: float = 0.3
    unmarked_logit: float = 0.0
    outside_logit: float = -1.0
