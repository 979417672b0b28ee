"""Heads, one per file."""

from audiofew.nn.heads.base import Head
from audiofew.nn.heads.baseline_plus_plus import BaselinePlusPlus
from audiofew.nn.heads.bd_cspn import BDCSPN
from audiofew.nn.heads.classifier import AttentionClassifier, Classifier, KernelClassifier
from audiofew.nn.heads.feat import FEAT
from audiofew.nn.heads.instance_attention import InstanceAttention
from audiofew.nn.heads.laplacian_shot import LaplacianShot
from audiofew.nn.heads.matching import Matching
from audiofew.nn.heads.meta_baseline import MetaBaseline
from audiofew.nn.heads.pairs import PairHead
from audiofew.nn.heads.prototypes import Prototypes
from audiofew.nn.heads.pt_map import PTMAP
from audiofew.nn.heads.relation import Relation
from audiofew.nn.heads.ridge import Ridge
from audiofew.nn.heads.siamese import Siamese
from audiofew.nn.heads.similarity_embedding import SimilarityEmbedding
from audiofew.nn.heads.simple_shot import SimpleShot
from audiofew.nn.heads.tim import TIM

__all__ = [
    "BDCSPN",
    "FEAT",
    "PTMAP",
    "TIM",
    "AttentionClassifier",
    "BaselinePlusPlus",
    "Classifier",
    "Head",
    "InstanceAttention",
    "KernelClassifier",
    "LaplacianShot",
    "Matching",
    "MetaBaseline",
    "PairHead",
    "Prototypes",
    "Relation",
    "Ridge",
    "Siamese",
    "SimilarityEmbedding",
    "SimpleShot",
]
