"""GkeCluster."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pulumi

from gke_ai.args.cluster import GkeClusterArgs
from gke_ai.cluster.access import kubeconfig
from gke_ai.cluster.existing import ExistingCluster, Feature
from gke_ai.cluster.failed_pools import fail_unless_repaired
from gke_ai.cluster.inputs import cluster_inputs, node_pool_inputs
from gke_ai.cluster.network import Network, create_network, existing_network
from gke_ai.planning.pools import NodeGroup, Pool
from gke_ai.runtime.child import Child, Inputs, plugin_version
from gke_ai.runtime.component import Component, google_provider, provider_in
from gke_ai.runtime.google import GET_PROJECT, is_offline
from gke_ai.runtime.session import project_of, session_for

_NODE_ROLES = ("roles/container.defaultNodeServiceAccount", "roles/artifactregistry.reader")
_APIS = (
    "cloudquotas",
    "cloudresourcemanager",
    "compute",
    "container",
    "iam",
    "logging",
    "monitoring",
    "storage",
)
_UNKNOWN_NAME = "not-known-yet"


class GkeCluster(Component):
    """A private GKE Standard cluster, with a network, a system pool, a namespace and a Kubernetes provider."""

    token = "GkeCluster"

    cluster: Child | None = None
    system_pool: Child | None = None
    network: Network | None = None

    def __init__(
        self,
        name: str,
        args: GkeClusterArgs | None = None,
        opts: pulumi.ResourceOptions | None = None,
        *,
        cluster_name: pulumi.Input[str] | None = None,
    ) -> None:
        """`cluster_name` names an existing cluster, and may be an Output. See `existing`."""
        args, provider = args or GkeClusterArgs(), google_provider(opts)
        self.session = session_for(provider)
        project = project_of(self.session, provider)
        self._found = ExistingCluster({})
        if cluster_name is not None:
            location = args.zone or args.region or self.session.scope.region
            if location and not is_offline():
                self._found = ExistingCluster.look_up(cluster_name, location, project)
            plain_name = cluster_name if isinstance(cluster_name, str) else self._found.facts.get("name")
            args = args.model_copy(update={"existing": True, "name": plain_name or _UNKNOWN_NAME})
        self.session.ask("cluster", name, args, name)
        self.plan = self.session.plan.clusters[name]
        if args.existing and cluster_name is None and not is_offline():
            self._found = ExistingCluster.look_up(self.plan.gke_name, self.plan.location, project)
        self.require("Workload Identity", "cluster")

        super().__init__(name, opts, project)
        self.options = opts
        self.region, self.location, self.namespace = self.plan.region, self.plan.location, self.plan.namespace
        self.apis = self.enable_apis(*_APIS)
        self._create_node_account()
        if args.existing:
            self._use_cluster(cluster_name or self.plan.gke_name)
        else:
            self._create_cluster()
        # Only an existing cluster can be what a caller's Kubernetes provider points at.
        callers = provider_in(opts, "kubernetes") if args.existing else None
        self.kubernetes_provider = callers or self._create_kubernetes_provider()
        self.ready: list[Child] = [self.system_pool] if self.system_pool else []
        """What Kubernetes objects wait for, and so are deleted before."""
        if args.create_namespace:
            self.ready = [self._create_namespace()]
        self.register_outputs({"cluster_name": self.cluster_name, "namespace": self.namespace})

    @classmethod
    def existing(
        cls,
        name: str,
        args: GkeClusterArgs | None = None,
        opts: pulumi.ResourceOptions | None = None,
        *,
        cluster_name: pulumi.Input[str] | None = None,
    ) -> "GkeCluster":
        """Adds to a cluster that something else made, and never changes or deletes it. `args` says where it is."""
        return cls(name, args, opts, cluster_name=cluster_name or (args and args.name) or name)

    @cached_property
    def project_number(self) -> pulumi.Output[str]:
        opts = pulumi.InvokeOutputOptions(
            provider=self.project.provider,
            version=plugin_version("gcp"),
            depends_on=[self.apis["cloudresourcemanager"]],
        )
        project = pulumi.runtime.invoke_output(GET_PROJECT, {"projectId": self.project.id}, opts)
        return project.apply(lambda found: (found or {}).get("number", pulumi.UNKNOWN))

    @property
    def credentials_command(self) -> pulumi.Output[str]:
        uses_dns = not self._found.facts or self._found.address[1] is None
        return pulumi.Output.format(
            "gcloud container clusters get-credentials {0} --location {1} --project {2}{3}",
            *(self.cluster_name, self.location, self.project.id, " --dns-endpoint" if uses_dns else ""),
        )

    def require(self, feature: Feature, path: str) -> None:
        """Refuses if this is an existing cluster without the feature. Ours have them all."""
        self._found.require(feature, path)

    def add_node_pool(
        self, owner: Component, name: str, pool: Pool, group: NodeGroup, extra: Inputs | None = None
    ) -> Child:
        # GKE taints GPU nodes only if a pool without GPUs exists at that moment.
        after: list[Child] = [self.system_pool] if self.system_pool else self._before_nodes
        # GKE cannot turn one accelerator into another in place, nor move or reshape a slice.
        fixed = ["nodeConfig.machineType"] if pool.hardware else []
        if pool.hosts > 1:
            fixed += ["nodeLocations", "placementPolicy.tpuTopology"]
        # GKE rewrites the first on a resize and decides the others, and the provider would replace the pool.
        ignored = [
            "initialNodeCount",
            "nodeConfig.ephemeralStorageLocalSsdConfig",
            "nodeConfig.advancedMachineFeatures",
        ]
        if group.mode == "flex-start":
            # Release 0.1.0 made these pools without it. On other modes it must go, or a replacement would inherit it.
            ignored.append("nodeConfig.maxRunDuration")
        node_pool = owner.google(
            "container.NodePool",
            name,
            {
                "cluster": self.cluster_name,
                **node_pool_inputs(pool, group, self.plan, self.project, self.node_account.output("email")),
                **(extra or {}),
            },
            ["instanceGroupUrls", "version"],
            depends_on=after,
            ignore_changes=ignored,
            replace_on_changes=fixed,
        )
        fail_unless_repaired(node_pool, pool.gke_name + group.suffix, pool.path, self.plan, self.session)
        return node_pool

    def _create_node_account(self) -> None:
        self.node_account = self.google(
            "serviceaccount.Account",
            f"{self.name}-nodes",
            {
                "accountId": self.session.scope.name_for(self.name, "nodes", limit=30),
                "displayName": f"GKE nodes of {self.plan.own_name}",
            },
            ["email"],
            depends_on=[self.apis["iam"]],
        )
        member = pulumi.Output.format("serviceAccount:{0}", self.node_account.output("email"))
        self._before_nodes = [
            self.google(
                "projects.IAMMember",
                f"{self.name}-nodes-{role}",
                {"role": role, "member": member},
                depends_on=[self.apis["cloudresourcemanager"]],
            )
            for role in _NODE_ROLES
        ]

    def _create_cluster(self) -> None:
        plan = self.plan
        if plan.args.network:
            self.network = existing_network(self, plan.args.network, self.region)
        else:
            self.network = create_network(self, plan.own_name, self.region, plan.args.node_range, self.apis["compute"])
        self.cluster = self.google(
            "container.Cluster",
            self.name,
            cluster_inputs(plan, self.project, self.network, self.node_account.output("email")),
            ["endpoint", "masterVersion", "selfLink"],
            depends_on=[
                *(self.apis[api] for api in ("container", "logging", "monitoring")),
                *self._before_nodes,
            ],
            # They describe the temporary first pool. Once it is gone, they would look like drift.
            ignore_changes=["nodeConfig", "initialNodeCount"],
            # The provider's own flag stops only the last step, after the pools and workloads are gone.
            protect=plan.args.deletion_protection or None,
        )
        self.cluster_name: pulumi.Output[str] = self.cluster.output("name")
        self._before_nodes = self.network.egress
        system = self.session.plan.pools[plan.system_pool_key]
        self.system_pool = self.add_node_pool(self, system.name, system, system.groups()[0])
        # Each cluster ever made has its own DNS name, so this changes exactly when the cluster is made anew.
        self._identifier: pulumi.Output[Any] = self.cluster.output("controlPlaneEndpointsConfig").apply(
            lambda endpoints: endpoints["dnsEndpointConfig"].get("endpoint") or pulumi.UNKNOWN
        )
        self.kubeconfig = kubeconfig(plan.gke_name, self.project, self._identifier)

    def _use_cluster(self, cluster_name: pulumi.Input[str]) -> None:
        self.cluster_name = pulumi.Output.from_input(cluster_name)
        self._identifier = pulumi.Output.concat(self.project.id, "/", self.location, "/", cluster_name)
        address: Any = self._found.address if self._found.facts else [pulumi.UNKNOWN]
        self.kubeconfig = kubeconfig(self.plan.gke_name, self.project, *address)

    def _create_kubernetes_provider(self) -> pulumi.ProviderResource:
        after: Sequence[Child] = [self.system_pool] if self.system_pool else []
        return pulumi.ProviderResource(
            "kubernetes",
            self.name,
            {"kubeconfig": self.kubeconfig, "clusterIdentifier": self._identifier},
            pulumi.ResourceOptions(parent=self, depends_on=after, version=plugin_version("kubernetes")),
        )

    def _create_namespace(self) -> Child:
        return Child(
            "kubernetes:core/v1:Namespace",
            self.name,
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}},
            pulumi.ResourceOptions(parent=self, provider=self.kubernetes_provider, depends_on=self.ready),
        )
