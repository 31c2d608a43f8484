"""The resource whose deletion clears a Gateway's leftovers out of our VPC."""

import pulumi
from pulumi import dynamic

from gke_ai.cloud.gateway_cleanup import GatewayCleanupProvider
from gke_ai.resources.cluster.member import ClusterMember
from gke_ai.runtime.google import custom_endpoints


class GatewayCleanup(dynamic.Resource, module="gke-ai", name="GatewayCleanup"):
    """The Gateway and its Service depend on it, so it is deleted after them and before the cluster and network."""


def create_cleanup(owner: ClusterMember, service: str) -> list[pulumi.Resource]:
    """Return what the public Service and its Gateway must depend on. A network that we did not make is left alone."""
    cluster, network = owner.cluster.cluster, owner.cluster.network
    if not cluster or not network or not network.vpc:
        return []
    inputs = {
        "project": owner.project.id,
        "network": network.vpc.name,
        "namespace": owner.cluster.namespace,
        "service": service,
        "endpoint": custom_endpoints().get("compute"),
        "impersonate": owner.project.impersonated_account,
    }
    opts = pulumi.ResourceOptions(parent=owner, depends_on=[cluster])
    return [GatewayCleanup(GatewayCleanupProvider(), service, inputs, opts)]
