"""Keeps `pulumi up` from passing over a node pool that never came up.

The provider leaves such a pool in the state, and its next update succeeds without doing anything.
"""

import asyncio

import pulumi

from gke_ai.planning.clusters import Cluster
from gke_ai.planning.findings import Finding
from gke_ai.runtime.child import Child, hold_dependents
from gke_ai.runtime.google import is_real_update
from gke_ai.runtime.refusal import Refusal
from gke_ai.runtime.session import Session


def fail_unless_repaired(node_pool: Child, name: str, path: str, cluster: Cluster, session: Session) -> None:
    """Fails the update if GKE's pool `name` had failed and still has, once Pulumi has updated or replaced it."""
    if not is_real_update() or (cluster.gke_name, name) not in session.plan.failed_pools:
        return

    async def check(urn: str) -> None:
        pools = await asyncio.to_thread(session.google.current_pools, cluster.location, cluster.gke_name)
        if (live := pools.get(name)) and live.lacks_all_nodes:
            problem = (
                f"The node pool {name} has no nodes. GKE says: {live.error} Choose another zone or capacity mode, "
                f"or try again with: pulumi up --replace '{urn}'"
            )
            raise Refusal([Finding(path, problem)])

    checked: pulumi.Output[None] = node_pool.urn.apply(check)
    hold_dependents(node_pool, checked)
