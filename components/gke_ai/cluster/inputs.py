"""The inputs of GKE's cluster and node pool resources."""

from typing import Any

import pulumi

from gke_ai.cluster.network import Network
from gke_ai.planning.clusters import Cluster
from gke_ai.planning.gpu_shares import GpuShares
from gke_ai.planning.pools import NodeGroup, Pool
from gke_ai.runtime.component import GoogleProject

CLOUD_PLATFORM_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
# Seven days, the default. It is stated because the provider would replace a pool for which GKE filled it in.
_FLEX_START_DURATION = "604800s"
_GKE_EFFECTS = {
    "NoSchedule": "NO_SCHEDULE",
    "PreferNoSchedule": "PREFER_NO_SCHEDULE",
    "NoExecute": "NO_EXECUTE",
}


def cluster_inputs(
    plan: Cluster, project: GoogleProject, network: Network, node_account: pulumi.Input[str]
) -> dict[str, Any]:
    args = plan.args
    range_name = args.network and args.network.pod_range_name
    return {
        "name": plan.gke_name,
        "location": plan.location,
        "deletionProtection": args.deletion_protection,
        "releaseChannel": {"channel": args.release_channel.upper()},
        "resourceLabels": {**project.labels, **args.resource_labels},
        "network": network.id,
        "subnetwork": network.subnet_id,
        "networkingMode": "VPC_NATIVE",
        "ipAllocationPolicy": (
            {"clusterSecondaryRangeName": range_name} if range_name else {"clusterIpv4CidrBlock": args.pod_range}
        ),
        "datapathProvider": "ADVANCED_DATAPATH",
        "privateClusterConfig": {"enablePrivateNodes": True},
        "controlPlaneEndpointsConfig": {
            "dnsEndpointConfig": {"allowExternalTraffic": True},
            "ipEndpointsConfig": {"enabled": False},
        },
        "workloadIdentityConfig": {"workloadPool": workload_pool(project)},
        "enableShieldedNodes": True,
        # These cost nothing until used, and turning one on later can take most of an hour.
        "gatewayApiConfig": {"channel": "CHANNEL_STANDARD"},
        "addonsConfig": {"gcsFuseCsiDriverConfig": {"enabled": True}},
        # DCGM's GPU metrics are billed by the sample, and only while GPU nodes run.
        "monitoringConfig": {
            "enableComponents": ["SYSTEM_COMPONENTS", "DCGM"],
            "managedPrometheus": {"enabled": True},
        },
        "removeDefaultNodePool": True,
        "initialNodeCount": 1,
        "nodeConfig": _basic_node_config(plan.first_pool, node_account),
    }


def workload_pool(project: GoogleProject) -> pulumi.Output[str]:
    return pulumi.Output.concat(project.id, ".svc.id.goog")


def node_pool_inputs(
    pool: Pool, group: NodeGroup, cluster: Cluster, project: GoogleProject, node_account: pulumi.Input[str]
) -> dict[str, Any]:
    is_flex = group.mode == "flex-start"
    # A surge node would need quota and stock for one more accelerator.
    surge = 0 if pool.hardware else 1
    return {
        "name": pool.gke_name + group.suffix,
        "location": cluster.location,
        "nodeLocations": pool.zones or None,
        "maxPodsPerNode": pool.max_pods,
        **_size(pool, group, len(pool.zones) or cluster.zone_count),
        "management": {"autoRepair": not is_flex, "autoUpgrade": True},
        "upgradeSettings": None if is_flex else {"maxSurge": surge, "maxUnavailable": 1 - surge},
        "nodeConfig": {
            **_basic_node_config(pool, node_account),
            "spot": group.mode == "spot",
            "flexStart": is_flex or None,
            "maxRunDuration": _FLEX_START_DURATION if is_flex else None,
            "reservationAffinity": _reservation_affinity(pool, group),
            "labels": {**pool.labels, **pool.own_labels},
            "resourceLabels": {**project.labels, **pool.resource_labels},
            "taints": [
                {"key": taint.key, "value": taint.value, "effect": _GKE_EFFECTS[taint.effect]}
                for taint in pool.all_taints
            ]
            or None,
            "gvnic": {"enabled": True} if pool.hardware else None,
            "guestAccelerators": [_gpus(pool.hardware)] if isinstance(pool.hardware, GpuShares) else None,
            "ephemeralStorageLocalSsdConfig": (
                {"localSsdCount": pool.machine.local_ssds} if pool.machine.local_ssds else None
            ),
        },
    }


def _basic_node_config(pool: Pool, node_account: pulumi.Input[str]) -> dict[str, Any]:
    return {
        "machineType": pool.machine.name,
        "imageType": "COS_CONTAINERD",
        "diskType": pool.disk_type,
        "diskSizeGb": pool.disk_gb,
        "serviceAccount": node_account,
        "oauthScopes": [CLOUD_PLATFORM_SCOPE],
        "workloadMetadataConfig": {"mode": "GKE_METADATA"},
        "shieldedInstanceConfig": {"enableSecureBoot": True, "enableIntegrityMonitoring": True},
    }


def _size(pool: Pool, group: NodeGroup, zones: int) -> dict[str, Any]:
    """Size has one owner: either Pulumi or the autoscaler. GKE's plain counts are per zone."""
    if not group.autoscaled:
        return {"nodeCount": group.max_nodes // zones}
    if pool.hosts > 1:
        limits = {"minNodeCount": 0, "maxNodeCount": group.max_nodes}
    else:
        limits = {"totalMinNodeCount": group.min_nodes, "totalMaxNodeCount": group.max_nodes}
    return {
        "initialNodeCount": group.min_nodes // zones,
        "autoscaling": {**limits, "locationPolicy": "ANY" if pool.hardware else "BALANCED"},
    }


def _reservation_affinity(pool: Pool, group: NodeGroup) -> dict[str, Any] | None:
    if group.mode == "reservation":
        return {
            "consumeReservationType": "SPECIFIC_RESERVATION",
            "key": "compute.googleapis.com/reservation-name",
            "values": [pool.reservation],
        }
    return {"consumeReservationType": "NO_RESERVATION"} if group.mode == "flex-start" else None


def _gpus(shares: GpuShares) -> dict[str, Any]:
    """The whole block, spelt as GKE returns it, since any difference replaces the pool."""
    sharing = {"gpuSharingStrategy": _gke_spelling(shares.sharing), "maxSharedClientsPerGpu": shares.clients}
    return {
        "type": shares.gpu.accelerator_type,
        "count": shares.machine.accelerators,
        "gpuDriverInstallationConfig": {"gpuDriverVersion": _gke_spelling(shares.driver)},
        "gpuPartitionSize": shares.mig_profile,
        "gpuSharingConfig": None if shares.sharing == "none" else sharing,
    }


def _gke_spelling(word: str) -> str:
    return word.upper().replace("-", "_")
