"""What vertical scaling asks of Kubernetes, beyond `Cluster`. Calls block, and raise `PortError`."""

from typing import Protocol

from reconciler.control.ports import Refused
from reconciler.model.pods import Pod
from reconciler.model.vertical import Checkpoint, Usage, Vpa
from reconciler.model.vertical_sizing import Sizing


class Unresizable(Refused):
    """Only a new pod can have that size: it changes the QoS class, say, or the cluster cannot resize at all."""


class VerticalCluster(Protocol):
    def usage(self) -> list[Usage]: ...

    def checkpoints(self) -> list[Checkpoint]: ...

    def save(self, checkpoint: Checkpoint) -> None: ...

    def discard(self, checkpoint_key: str) -> None: ...

    def write_status(self, vpa: Vpa) -> None: ...

    def resize(self, pod: Pod, sizing: Sizing) -> None:
        """Also `Unresizable` if the pod is gone, or another has its name."""

    def webhook_is_up(self) -> bool: ...

    def upstream_is_up(self) -> bool:
        """Whether the upstream VPA's admission controller holds its Lease."""
