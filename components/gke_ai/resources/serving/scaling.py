"""The two things besides Pulumi that may set a model's replica count."""

from __future__ import annotations

import json

import pulumi
import pulumi_kubernetes as k8s

from gke_ai.args.base import Span
from gke_ai.args.schedule import ActiveHours
from gke_ai.catalog import images
from gke_ai.resources.cluster.member import ClusterMember
from gke_ai.resources.kubernetes import objects, pods, security
from gke_ai.resources.serving.metrics_adapter import MetricsAdapter

# Loading a model takes minutes, so a lull is not worth reacting to.
_SCALE_DOWN_AFTER_SECONDS = 900


def create_autoscaler(
    owner: ClusterMember, deployment: pulumi.Resource, replicas: Span, metric: str, target: int
) -> None:
    """Scale the component's Deployment to keep a Prometheus gauge at `target` for each pod."""
    MetricsAdapter.install(owner.cluster)
    queue: k8s.autoscaling.v2.PodsMetricSourceArgsDict = {
        "metric": {"name": f"prometheus.googleapis.com|{metric}|gauge"},
        "target": {"type": "AverageValue", "average_value": str(target)},
    }
    k8s.autoscaling.v2.HorizontalPodAutoscaler(
        owner.name,
        metadata=owner.metadata(owner.name),
        spec={
            "scale_target_ref": {"api_version": "apps/v1", "kind": "Deployment", "name": owner.name},
            "min_replicas": replicas.min,
            "max_replicas": replicas.max,
            "metrics": [{"type": "Pods", "pods": queue}],
            "behavior": {"scale_down": {"stabilization_window_seconds": _SCALE_DOWN_AFTER_SECONDS}},
        },
        opts=owner.kubernetes_options([deployment]),
    )


def create_schedule(
    owner: ClusterMember, deployment: pulumi.Resource, hours: ActiveHours, replicas: tuple[int, int]
) -> None:
    """Create a CronJob that scales the component's Deployment to zero outside its hours, and back within them."""
    name = f"{owner.name}-schedule"
    program_name, program = owner.config_map(name, pods.program_files("schedule.py"))
    volumes = pods.Volumes().config_map("/program", program_name)
    settings = {
        "NAMESPACE": owner.cluster.namespace,
        "DEPLOYMENT": owner.name,
        "TIME_ZONE": hours.time_zone,
        "WINDOWS": json.dumps(hours.windows),
        "MIN_REPLICAS": str(replicas[0]),
        "MAX_REPLICAS": str(replicas[1]),
    }
    container: k8s.core.v1.ContainerArgsDict = {
        "name": "schedule",
        "image": images.GRADIO,
        "command": ["python", "/program/schedule.py"],
        "env": pods.variables(settings),
        "resources": pods.requests("10m", "32Mi"),
        "volume_mounts": volumes.mounts,
        "security_context": security.READ_ONLY,
    }
    pod = pods.Pod(name, [container], owner.on_system_pool, name, volumes.volumes, calls_kubernetes=True)
    k8s.batch.v1.CronJob(
        name,
        metadata=owner.metadata(name),
        spec={
            "schedule": "*/5 * * * *",
            "concurrency_policy": "Replace",
            "successful_jobs_history_limit": 1,
            "job_template": {"spec": objects.job_spec(pod, 1, retries=2, hours=None)},
        },
        opts=owner.kubernetes_options([deployment, program, *_create_scaling_account(owner, name)]),
    )


def _create_scaling_account(owner: ClusterMember, name: str) -> list[pulumi.Resource]:
    """Create a service account that can scale the component's Deployment and do nothing else."""
    account = k8s.core.v1.ServiceAccount(name, metadata=owner.metadata(name), opts=owner.kubernetes_options())
    rule: k8s.rbac.v1.PolicyRuleArgsDict = {
        "api_groups": ["apps"],
        "resources": ["deployments/scale"],
        "resource_names": [owner.name],
        "verbs": ["get", "patch"],
    }
    role = k8s.rbac.v1.Role(name, metadata=owner.metadata(name), rules=[rule], opts=owner.kubernetes_options())
    binding = k8s.rbac.v1.RoleBinding(
        name,
        metadata=owner.metadata(name),
        role_ref=objects.role_ref("Role", name),
        subjects=[{"kind": "ServiceAccount", "name": name, "namespace": owner.cluster.namespace}],
        opts=owner.kubernetes_options([role]),
    )
    return [account, role, binding]
