"""Encoders, one per file."""

from audiofew.nn.encoders.atrous_cnn import AtrousCNN
from audiofew.nn.encoders.base import Encoder
from audiofew.nn.encoders.crnn import CRNN
from audiofew.nn.encoders.mcta import MCTAEmbedding
from audiofew.nn.encoders.pretrained import Pretrained
from audiofew.nn.encoders.proto_cnn import ChouCNN, ProtoCNN
from audiofew.nn.encoders.ts_cnn10 import TSCNN10

__all__ = [
    "CRNN",
    "TSCNN10",
    "AtrousCNN",
    "ChouCNN",
    "Encoder",
    "MCTAEmbedding",
    "Pretrained",
    "ProtoCNN",
]
