"""SharedGpuNodePool."""

import pulumi

from gke_ai.args.blueprint import Entry
from gke_ai.args.pools import SharedGpuNodePoolArgs
from gke_ai.planning.hardware.gpu_shares import GpuShares, Share
from gke_ai.resources.cluster.gke_cluster import GkeCluster
from gke_ai.resources.component import ArgsDict, validated
from gke_ai.resources.pools.node_pool import AcceleratorPool


class SharedGpuNodePool(AcceleratorPool):
    """A pool of GPU nodes: whole, time-shared, under MPS, split by MIG, or MIG with either kind of sharing.

    :param name: The name of the component, and of its node pool.
    :param args: The hardware, its size and its capacity modes.
    :param opts: Pulumi's options.
    :param cluster: The cluster that it is in.
    """

    token = "SharedGpuNodePool"

    def __init__(
        self,
        name: str,
        args: SharedGpuNodePoolArgs | ArgsDict,
        opts: pulumi.ResourceOptions | None = None,
        *,
        cluster: GkeCluster,
    ) -> None:
        args = validated(SharedGpuNodePoolArgs, args, f"gpu_pools.{name}")
        super().__init__(Entry.of("gpu_pools", name, args), opts, cluster)

    @property
    def shares_per_node(self) -> int:
        """How many GPUs or shares of one each node offers to pods."""
        return self._shares.devices

    def share(self, gpus: int = 1) -> Share:
        """Return the memory and compute that a container gets.

        :param gpus: The shares that it requests.
        """
        return self._shares.share(gpus)

    @property
    def _shares(self) -> GpuShares:
        assert isinstance(self.plan.hardware, GpuShares)
        return self.plan.hardware
