"""Everything that has been decided for one Google Cloud project."""

from collections import defaultdict
from dataclasses import dataclass, field

from gke_ai.args.identity import WorkloadIdentitySAArgs
from gke_ai.args.public import PublicAddress
from gke_ai.planning.clusters import Cluster
from gke_ai.planning.fit import Claim
from gke_ai.planning.pools import Pool
from gke_ai.planning.serving import Chat, ModelServer
from gke_ai.planning.training import TrainingJob, Vm
from gke_ai.planning.workloads import Workload


@dataclass
class Plan:
    clusters: dict[str, Cluster] = field(default_factory=dict)
    pools: dict[str, Pool] = field(default_factory=dict)
    identities: dict[str, WorkloadIdentitySAArgs] = field(default_factory=dict)
    workloads: dict[str, Workload] = field(default_factory=dict)
    models: dict[str, ModelServer] = field(default_factory=dict)
    chats: dict[str, Chat] = field(default_factory=dict)
    tpu_vms: dict[str, Vm] = field(default_factory=dict)
    training_jobs: dict[str, TrainingJob] = field(default_factory=dict)
    claims: defaultdict[str, list[Claim]] = field(default_factory=lambda: defaultdict(list))
    """By pool."""
    addresses: dict[str, PublicAddress] = field(default_factory=dict)
    """The public ones, by path."""
    kept_buckets: set[str] = field(default_factory=set)
    """Our results buckets that exist already, perhaps from before a destroy."""
    failed_pools: set[tuple[str, str]] = field(default_factory=set)
    """The cluster and name, as GKE has them, of each node pool that exists and never got its nodes."""
    secrets: dict[str, str] = field(default_factory=dict)
    """Each secret that is needed, and the path that needs it."""
    max_monthly_usd: float | None = None
