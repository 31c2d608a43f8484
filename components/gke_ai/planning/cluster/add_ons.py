"""Software that a cluster gets once, when any component in it first needs it."""

from collections.abc import Callable
from dataclasses import dataclass

from gke_ai.args.cluster import GkeClusterArgs
from gke_ai.planning.cluster.cluster import cluster_of
from gke_ai.planning.draft import Draft
from gke_ai.planning.names import reserve_account
from gke_ai.planning.plan import Record


@dataclass(frozen=True)
class AddOn:
    """Declares an add-on. Its component's `add_on` names this."""

    suffix: str
    """Follows the cluster's name in the names of its component, its pods and its service account."""
    is_wanted: Callable[[GkeClusterArgs], bool]
    """False if the user says that the cluster has it already."""


@dataclass(frozen=True, kw_only=True)
class InstalledAddOn(Record):
    """An add-on that the stack installs."""


METRICS_ADAPTER = AddOn("metrics-adapter", is_wanted=lambda args: args.install_metrics_adapter)


def need_add_on(draft: Draft, add_on: AddOn, path: str) -> None:
    """Plan an add-on for the key at `path`, unless the cluster has it."""
    cluster = cluster_of(draft)
    name = f"{cluster.name}-{add_on.suffix}"
    if add_on.is_wanted(cluster.args) and not draft.get(InstalledAddOn, name):
        draft.reserve("workload", name, path)
        reserve_account(draft, name, path, cluster.namespace)
        draft.put(InstalledAddOn(name=name, path=path))
