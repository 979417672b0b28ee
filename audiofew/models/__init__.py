"""The LightningModules: one file per objective, and the papers' named models."""

from audiofew.models.base import BaseTask
from audiofew.models.few_shot import FewShot
from audiofew.models.maml import MAML
from audiofew.models.meta_curvature import MetaCurvature
from audiofew.models.prototypical import HAPPi, ProtoFA, ProtoHA, ProtoIA, ProtoNet
from audiofew.models.supervised import MCTACNN, Supervised
from audiofew.models.supervised_contrastive import SupervisedContrastive
from audiofew.models.whole_class import WholeClass, WholeClassSupervised

__all__ = [
    "MAML",
    "MCTACNN",
    "BaseTask",
    "FewShot",
    "HAPPi",
    "MetaCurvature",
    "ProtoFA",
    "ProtoHA",
    "ProtoIA",
    "ProtoNet",
    "Supervised",
    "SupervisedContrastive",
    "WholeClass",
    "WholeClassSupervised",
]
