"""The bodies of Deployments, Jobs, Services and NetworkPolicies."""

from collections.abc import Mapping
from typing import Any

from gke_ai.kubernetes.pods import APP_LABEL, Manifest

NODE_START_MINUTES = 15
"""An allowance for a new node to start and pull a large image."""

SAME_NAMESPACE: Manifest = {"podSelector": {}}
# The autoscaler must not throw away paid work to tidy up, or to move back to spot.
_KEEP_NODE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
_NODE_POOL_LABEL = "cloud.google.com/gke-nodepool"
SLICE_LABEL = "gke-ai/slice"


def selector(app: str) -> Manifest:
    return {"matchLabels": {APP_LABEL: app}}


def deployment(app: str, template: Manifest, replicas: int, most: int, deadline_minutes: int) -> Manifest:
    """Build a Deployment that stops old pods first, since a new one needs the accelerator that an old one holds."""
    all_at_once = most <= 1 or SLICE_LABEL in template["metadata"]["labels"]
    # Never Recreate: pulumi-kubernetes cannot preview a change to it, as it keeps the old `rollingUpdate`.
    rolling = {"maxSurge": 0, "maxUnavailable": "100%" if all_at_once else max(1, most // 4)}
    return {
        "spec": {
            "replicas": replicas,
            "selector": selector(app),
            "strategy": {"type": "RollingUpdate", "rollingUpdate": rolling},
            "progressDeadlineSeconds": 60 * deadline_minutes,
            "template": template,
        }
    }


def job(template: Manifest, pods: int, retries: int, hours: float | None) -> Manifest:
    """It has no TTL, since a refresh would find it gone and run it again. Losing a spot node is no failure."""
    # No FailJob rule: pulumi-kubernetes does not take that for a failure, and would wait for its whole timeout.
    rules = [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}]
    metadata = template["metadata"]
    return {
        "spec": {
            "completionMode": "Indexed" if "subdomain" in template["spec"] else None,
            "completions": pods,
            "parallelism": pods,
            # When one worker of a slice dies, the others follow it.
            "backoffLimit": retries * pods,
            "activeDeadlineSeconds": hours and round(hours * 3600),
            "podFailurePolicy": {"rules": rules},
            "podReplacementPolicy": "Failed",
            "template": {
                "metadata": {**metadata, "annotations": {**(metadata["annotations"] or {}), **_KEEP_NODE}},
                "spec": {**template["spec"], "restartPolicy": "Never"},
            },
        }
    }


JOB_IMMUTABLES = ["spec.template", "spec.completions", "spec.completionMode", "spec.podFailurePolicy"]


def on_one_slice(app: str, template: Manifest) -> Manifest:
    """Keeps the pods on one slice and other such pods off it, or two could each get half and wait for ever."""

    def rule(*expressions: Manifest) -> Manifest:
        term = {"labelSelector": {"matchExpressions": list(expressions)}, "topologyKey": _NODE_POOL_LABEL}
        return {"requiredDuringSchedulingIgnoredDuringExecution": [term]}

    affinity = {
        "podAffinity": rule({"key": SLICE_LABEL, "operator": "In", "values": [app]}),
        "podAntiAffinity": rule(
            {"key": SLICE_LABEL, "operator": "Exists"},
            {"key": SLICE_LABEL, "operator": "NotIn", "values": [app]},
        ),
    }
    metadata = template["metadata"]
    return {
        "metadata": {**metadata, "labels": {**metadata["labels"], SLICE_LABEL: app}},
        "spec": {**template["spec"], "affinity": affinity},
    }


def service(
    app: str, ports: Mapping[str, int], labels: Mapping[str, str] | None = None, target_port: int | None = None
) -> Manifest:
    return {
        "spec": {
            "type": "ClusterIP",
            "selector": {APP_LABEL: app, **(labels or {})},
            "ports": [{"name": name, "port": port, "targetPort": target_port or port} for name, port in ports.items()],
        }
    }


def headless_service(app: str) -> Manifest:
    return {"spec": {"clusterIP": "None", "selector": {APP_LABEL: app}, "publishNotReadyAddresses": True}}


def from_namespace(name: str) -> Manifest:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


def allow(peers: list[Manifest], *ports: int) -> Manifest:
    """With no ports, all are open to the peers."""
    return {"from": peers, "ports": [{"port": port, "protocol": "TCP"} for port in ports] or None}


def network_policy(app: str, rules: list[Manifest]) -> dict[str, Any]:
    """Shuts out everything else. `kubectl port-forward` still works, as it does not cross the network."""
    return {"spec": {"podSelector": selector(app), "policyTypes": ["Ingress"], "ingress": rules or None}}


RBAC = "rbac.authorization.k8s.io/v1"


def role_binding(role_kind: str, role: str, account: str, namespace: str) -> Manifest:
    return {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    }
