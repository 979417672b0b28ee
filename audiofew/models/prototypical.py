"""The prototypical networks of Wang 2022, chapters 3 and 4."""

from collections.abc import Callable
from typing import Any

from audiofew.models.few_shot import FewShot
from audiofew.nn.heads import Head, InstanceAttention
from audiofew.nn.pooling import FeatureAttention, Pooling


class ProtoNet(FewShot):
    """The mean over time, and plain prototypes."""


class ProtoIA(FewShot):
    """The mean over time, and prototypes with instance-level attention."""

    def __init__(self, head: Callable[[int], Head] = InstanceAttention, **options: Any) -> None:
        super().__init__(head=head, **options)


class ProtoFA(FewShot):
    """Feature-level attention over time, and plain prototypes."""

    def __init__(
        self, pooling: Callable[[int], Pooling] = FeatureAttention, **options: Any
    ) -> None:
        super().__init__(pooling=pooling, **options)


class ProtoHA(ProtoFA):
    """Hybrid attention: feature-level and instance-level together."""

    def __init__(self, head: Callable[[int], Head] = InstanceAttention, **options: Any) -> None:
        super().__init__(head=head, **options)


class HAPPi(ProtoHA):
    """Proto-HA under the Pi-model."""

    def __init__(self, consistency: float = 1.0, **options: Any) -> None:
        super().__init__(consistency=consistency, **options)
