"""Poolings, one per file."""

from audiofew.nn.pooling.attentional_similarity import AttentionalSimilarity
from audiofew.nn.pooling.base import MeanPooling, Pooling
from audiofew.nn.pooling.cbam import CBAM
from audiofew.nn.pooling.feature_attention import FeatureAttention
from audiofew.nn.pooling.last_frame import LastFrame
from audiofew.nn.pooling.ordered_attention import OrderedAttention
from audiofew.nn.pooling.squeeze_excitation import SqueezeExcitation
from audiofew.nn.pooling.temporal_attention import TemporalAttention

__all__ = [
    "CBAM",
    "AttentionalSimilarity",
    "FeatureAttention",
    "LastFrame",
    "MeanPooling",
    "OrderedAttention",
    "Pooling",
    "SqueezeExcitation",
    "TemporalAttention",
]
