"""What exists in a Google Cloud project, as far as the planner needs to know."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from gke_ai.catalog.modes import Mode
from gke_ai.planning.quota.demand import Demand, NodeFootprint
from gke_ai.planning.quota.limits import Quotas


@dataclass(frozen=True)
class CloudQuery:
    """What to read from Google."""

    quota_regions: frozenset[str] = frozenset()
    """Regions whose Compute Engine quota matters."""
    clusters: frozenset[tuple[str, str]] = frozenset()
    """The location and name of each cluster whose pools matter."""
    tpu_zones: frozenset[str] = frozenset()
    """Zones whose Cloud TPU VMs, and quota for them, matter."""
    buckets: frozenset[str] = frozenset()
    """Buckets whose location and access control matter."""
    managed_buckets: frozenset[str] = frozenset()
    """Buckets that this project may hold from an earlier life of the stack."""
    objects: frozenset[tuple[str, str]] = frozenset()
    """The bucket and name of each object whose existence matters."""


@dataclass(frozen=True)
class LivePool:
    """A node pool that exists."""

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
        """Whether it has failed, and is not simply a pool that may be empty."""
        return self.failed and self.min_nodes > 0


@dataclass(frozen=True)
class LiveTpuVm:
    """A TPU VM that exists."""

    mode: Mode
    accelerator_type: str
    running: bool


@dataclass(frozen=True)
class CloudState:
    """Google's answers to a query. `CloudState()` means that nothing was read."""

    quotas: Quotas = field(default_factory=Quotas)
    pools: Mapping[tuple[str, str], Mapping[str, LivePool]] = field(default_factory=dict)
    """By cluster location and name, then pool name. A cluster that does not exist is left out."""
    tpu_vms: Mapping[tuple[str, str], LiveTpuVm] = field(default_factory=dict)
    """By zone and name."""
    bucket_locations: Mapping[str, str] = field(default_factory=dict)
    """In lower case. A bucket that is missing or cannot be read is left out."""
    managed_buckets: frozenset[str] = frozenset()
    """Those asked about that exist in this very project."""
    objects: frozenset[tuple[str, str]] = frozenset()
    """Those asked about that exist."""
    fine_grained_buckets: frozenset[str] = frozenset()
    """Those asked about that have uniform bucket-level access turned off."""


class CloudLookups:
    """Answers the planner from a CloudState, and notes each question, so that a caller knows what to read."""

    def __init__(self, state: CloudState) -> None:
        self._state = state
        self._asked: defaultdict[str, set[Any]] = defaultdict(set)

    @property
    def query(self) -> CloudQuery:
        """Everything that has been looked up."""
        return CloudQuery(**{each.name: frozenset(self._asked[each.name]) for each in fields(CloudQuery)})

    def quotas_for(self, demands: Iterable[Demand]) -> Quotas:
        """Return the quota figures. Those for a TPU VM are read with its zone's VMs."""
        self._asked["quota_regions"] |= {each.unit.region for each in demands if isinstance(each.unit, NodeFootprint)}
        return self._state.quotas

    def node_pools(self, location: str, cluster: str) -> Mapping[str, LivePool]:
        """Return a cluster's node pools by name. A cluster that does not exist has none."""
        self._asked["clusters"].add((location, cluster))
        return self._state.pools.get((location, cluster), {})

    def tpu_vm(self, zone: str, name: str) -> LiveTpuVm | None:
        """Return a TPU VM, if it exists."""
        self._asked["tpu_zones"].add(zone)
        return self._state.tpu_vms.get((zone, name))

    def bucket_location(self, bucket: str) -> str | None:
        """Return a bucket's location, if it could be read."""
        self._asked["buckets"].add(bucket)
        return self._state.bucket_locations.get(bucket)

    def is_fine_grained(self, bucket: str) -> bool:
        """Say whether a bucket is known to have uniform bucket-level access turned off."""
        self._asked["buckets"].add(bucket)
        return bucket in self._state.fine_grained_buckets

    def has_managed_bucket(self, bucket: str) -> bool:
        """Say whether this very project has a bucket, perhaps from before a destroy."""
        self._asked["managed_buckets"].add(bucket)
        return bucket in self._state.managed_buckets

    def has_object(self, bucket: str, name: str) -> bool:
        """Say whether a bucket has an object."""
        self._asked["objects"].add((bucket, name))
        return (bucket, name) in self._state.objects
