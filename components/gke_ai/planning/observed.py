"""What the planner asks Google, and what it learns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gke_ai.catalog.modes import Mode
from gke_ai.planning.quota import Quotas


@dataclass(frozen=True)
class Questions:
    quota_regions: frozenset[str] = frozenset()
    """Regions whose Compute Engine quota matters."""
    clusters: frozenset[tuple[str, str]] = frozenset()
    """The location and name of each cluster whose pools matter."""
    tpu_zones: frozenset[str] = frozenset()
    """Zones whose Cloud TPU VMs, and quota for them, matter."""
    buckets: frozenset[str] = frozenset()
    """Buckets whose location and access control matter."""
    own_buckets: frozenset[str] = frozenset()
    """Buckets that this project may hold from an earlier life of the stack."""
    objects: frozenset[tuple[str, str]] = frozenset()
    """The bucket and name of each object whose existence matters."""


@dataclass(frozen=True)
class LivePool:
    mode: Mode
    failed: bool
    """It never came up, so its mode is open again. A pool that worked and is now degraded has not failed."""
    machine_type: str
    gpus: int
    gpu_type: str | None
    disk_type: str
    disk_gb: int
    nodes: int
    """How many it runs now, across all zones."""
    min_nodes: int
    """Its fixed size, or its autoscaler's minimum, across all zones."""
    error: str | None = None
    """GKE's own reason, as a sentence, while it reports an error."""

    @property
    def lacks_all_nodes(self) -> bool:
        """Returns whether it has failed, and is not simply a pool that may be empty."""
        return self.failed and self.min_nodes > 0


@dataclass(frozen=True)
class LiveTpuVm:
    mode: Mode
    accelerator_type: str
    running: bool


@dataclass(frozen=True)
class Observed:
    quotas: Quotas
    pools: Mapping[tuple[str, str], Mapping[str, LivePool]] = field(default_factory=dict)
    """By cluster location and name, then pool name. A cluster that does not exist is left out."""
    tpu_vms: Mapping[tuple[str, str], LiveTpuVm] = field(default_factory=dict)
    """By zone and name."""
    bucket_locations: Mapping[str, str] = field(default_factory=dict)
    """In lower case. A bucket that is missing or cannot be read is left out."""
    own_buckets: frozenset[str] = frozenset()
    """Those asked about that exist in this very project."""
    objects: frozenset[tuple[str, str]] = frozenset()
    """Those asked about that exist."""
    fine_grained_buckets: frozenset[str] = frozenset()
    """Those asked about that have uniform bucket-level access turned off."""
