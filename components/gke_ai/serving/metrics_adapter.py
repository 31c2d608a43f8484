"""Lets autoscalers read Managed Prometheus."""

from typing import ClassVar
from weakref import WeakSet

import pulumi

from gke_ai.args.identity import WorkloadIdentitySAArgs
from gke_ai.catalog import images
from gke_ai.cluster.gke_cluster import GkeCluster
from gke_ai.cluster.member import NO_WAIT, ClusterMember, waiting
from gke_ai.identity.binding import bind_identity
from gke_ai.kubernetes import objects, pods
from gke_ai.runtime.child import Child

# GKE's own firewall rule lets the control plane reach pods on this port, which a user other than root may listen on.
_POD_PORT = 10250
_SERVICE_PORT = 443
_API_PRIORITIES = {"v1beta1": 100, "v1beta2": 200}


class MetricsAdapter(ClusterMember):
    """Google's custom metrics adapter. A cluster can have only one, so it belongs to no single model."""

    token = "MetricsAdapter"

    _served: ClassVar[WeakSet[GkeCluster]] = WeakSet()

    @classmethod
    def ensure_in(cls, cluster: GkeCluster) -> None:
        if cluster not in cls._served:
            cls._served.add(cluster)
            given = cluster.options or pulumi.ResourceOptions()
            # Beside the cluster, not under it, so that depending on the cluster does not mean waiting for this.
            opts = pulumi.ResourceOptions(
                parent=given.parent,
                protect=given.protect,
                transforms=given.transforms,
                transformations=given.transformations,
            )
            cls(f"{cluster.name}-metrics-adapter", opts, cluster)

    def __init__(self, name: str, opts: pulumi.ResourceOptions, cluster: GkeCluster) -> None:
        super().__init__(name, opts, cluster)
        identity = bind_identity(self, name, WorkloadIdentitySAArgs(roles=["roles/monitoring.viewer"]))
        volumes = pods.Volumes().scratch("/certificates")
        container = {
            "name": "adapter",
            "image": images.METRICS_ADAPTER,
            "command": [
                "/adapter",
                "--use-new-resource-model=true",
                "--fallback-for-container-metrics=true",
                f"--secure-port={_POD_PORT}",
                "--cert-dir=/certificates",
            ],
            "ports": [{"containerPort": _POD_PORT}],
            "resources": pods.requests("200m", "200Mi"),
            "readinessProbe": {"httpGet": {"path": "/healthz", "port": _POD_PORT, "scheme": "HTTPS"}},
            "volumeMounts": volumes.mounts,
            "securityContext": pods.READ_ONLY,
        }
        spec = self.on_system_pool(
            pods.pod_spec([container], identity.account, volumes=volumes.volumes, automountServiceAccountToken=True)
        )
        deployment = self.kubernetes(
            "apps/v1:Deployment",
            name,
            objects.deployment(name, pods.pod_template(name, spec), 1, 1, objects.NODE_START_MINUTES),
            depends_on=[*identity.resources, *self._grant_access()],
            **waiting(objects.NODE_START_MINUTES),
        )
        service = self.kubernetes(
            "core/v1:Service",
            name,
            objects.service(name, {"https": _SERVICE_PORT}, target_port=_POD_PORT),
            annotations=NO_WAIT,
        )
        for version, priority in _API_PRIORITIES.items():
            api = {
                "group": "custom.metrics.k8s.io",
                "version": version,
                "groupPriorityMinimum": 100,
                "versionPriority": priority,
                # The adapter makes its own certificate at start-up.
                "insecureSkipTLSVerify": True,
                "service": {"name": name, "namespace": cluster.namespace, "port": _SERVICE_PORT},
            }
            self.kubernetes(
                "apiregistration.k8s.io/v1:APIService",
                f"{name}-{version}",
                {"spec": api},
                metadata={"name": f"{version}.custom.metrics.k8s.io"},
                # An API with nothing behind it stops namespaces from being deleted, so it must go first.
                depends_on=[deployment, service],
            )
        self.register_outputs({})

    def _grant_access(self) -> list[Child]:
        own = f"{self.cluster.plan.own_name}-metrics"
        rule = {
            "apiGroups": [""],
            "resources": ["pods", "nodes", "nodes/stats"],
            "verbs": ["get", "list", "watch"],
        }
        reader = self.kubernetes(f"{objects.RBAC}:ClusterRole", self.name, {"rules": [rule]}, metadata={"name": own})
        bindings = (
            ("reader", "ClusterRole", own, None),
            ("delegator", "ClusterRole", "system:auth-delegator", None),
            ("authentication", "Role", "extension-apiserver-authentication-reader", "kube-system"),
        )
        return [
            self.kubernetes(
                f"{objects.RBAC}:{kind}Binding",
                f"{self.name}-{purpose}",
                objects.role_binding(kind, role, self.name, self.cluster.namespace),
                metadata={"name": f"{own}-{purpose}", "namespace": namespace},
                depends_on=[reader],
            )
            for purpose, kind, role, namespace in bindings
        ]
