"""TpuNodePool."""

from __future__ import annotations

import pulumi
import pulumi_gcp as gcp

from gke_ai.args.blueprint import Entry
from gke_ai.args.pools import TpuNodePoolArgs
from gke_ai.planning.hardware.tpu_slices import TpuSlice
from gke_ai.resources.cluster.gke_cluster import GkeCluster
from gke_ai.resources.component import ArgsDict, validated
from gke_ai.resources.pools.node_pool import AcceleratorPool


class TpuNodePool(AcceleratorPool):
    """A pool of one or more TPU slices of one shape.

    :param name: The name of the component, and of its node pool.
    :param args: The hardware, its size and its capacity modes.
    :param opts: Pulumi's options.
    :param cluster: The cluster that it is in.
    """

    token = "TpuNodePool"

    def __init__(
        self,
        name: str,
        args: TpuNodePoolArgs | ArgsDict,
        opts: pulumi.ResourceOptions | None = None,
        *,
        cluster: GkeCluster,
    ) -> None:
        args = validated(TpuNodePoolArgs, args, f"tpu_pools.{name}")
        super().__init__(Entry.of("tpu_pools", name, args), opts, cluster)

    @property
    def slice(self) -> TpuSlice:
        """The shape of each slice, with its `chips` and `hosts`."""
        assert isinstance(self.plan.hardware, TpuSlice)
        return self.plan.hardware

    def _placement_policy(self) -> gcp.container.NodePoolPlacementPolicyArgsDict | None:
        tpu = self.slice
        if tpu.hosts == 1:
            return None  # GKE rejects any placement on a single-host pool.
        if not tpu.needs_workload_policy:
            return {"type": "COMPACT", "tpu_topology": tpu.topology}
        policy = gcp.compute.ResourcePolicy(
            self.name,
            project=self.project.id,
            name=self.project.scope.name_for(self.name, tpu.topology, limit=63),
            region=self.cluster.region,
            workload_policy={"type": "HIGH_THROUGHPUT", "accelerator_topology": tpu.topology},
            opts=self.google_options(depends_on=[self.cluster.apis["compute"]], delete_before_replace=False),
        )
        # GKE stores no type beside a named policy, so any other value would show as a change on every update.
        return {"type": "", "policy_name": policy.name, "tpu_topology": tpu.topology}
