"""The two things besides Pulumi that may set a model's replica count."""

import json

from gke_ai.args.base import Span
from gke_ai.args.schedule import ActiveHours
from gke_ai.catalog import images
from gke_ai.cluster.member import ClusterMember
from gke_ai.kubernetes import objects, pods
from gke_ai.runtime.child import Child
from gke_ai.serving.metrics_adapter import MetricsAdapter

# Loading a model takes minutes, so a lull is not worth reacting to.
_SCALE_DOWN_AFTER_SECONDS = 900


def autoscale(owner: ClusterMember, deployment: Child, replicas: Span, metric: str, target: int) -> Child:
    if owner.cluster.plan.args.install_metrics_adapter:
        MetricsAdapter.ensure_in(owner.cluster)
    queue = {
        "metric": {"name": f"prometheus.googleapis.com|{metric}|gauge"},
        "target": {"type": "AverageValue", "averageValue": str(target)},
    }
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": owner.name},
        "minReplicas": replicas.min,
        "maxReplicas": replicas.max,
        "metrics": [{"type": "Pods", "pods": queue}],
        "behavior": {"scaleDown": {"stabilizationWindowSeconds": _SCALE_DOWN_AFTER_SECONDS}},
    }
    return owner.kubernetes(
        "autoscaling/v2:HorizontalPodAutoscaler", owner.name, {"spec": spec}, depends_on=[deployment]
    )


def keep_hours(owner: ClusterMember, deployment: Child, hours: ActiveHours, replicas: tuple[int, int]) -> Child:
    name, namespace = f"{owner.name}-schedule", owner.cluster.namespace
    rule = {
        "apiGroups": ["apps"],
        "resources": ["deployments/scale"],
        "resourceNames": [owner.name],
        "verbs": ["get", "patch"],
    }
    program_name, program = owner.config_map(name, pods.program_files("schedule.py"))
    after = [
        deployment,
        program,
        owner.kubernetes("core/v1:ServiceAccount", name, {}),
        role := owner.kubernetes(f"{objects.RBAC}:Role", name, {"rules": [rule]}),
        owner.kubernetes(
            f"{objects.RBAC}:RoleBinding",
            name,
            objects.role_binding("Role", name, name, namespace),
            depends_on=[role],
        ),
    ]
    volumes = pods.Volumes().config_map("/program", program_name)
    settings = {
        "NAMESPACE": namespace,
        "DEPLOYMENT": owner.name,
        "TIME_ZONE": hours.time_zone,
        "WINDOWS": json.dumps(hours.windows),
        "MIN_REPLICAS": str(replicas[0]),
        "MAX_REPLICAS": str(replicas[1]),
    }
    container = {
        "name": "schedule",
        "image": images.GRADIO,
        "command": ["python", "/program/schedule.py"],
        "env": pods.variables(settings),
        "resources": pods.requests("10m", "32Mi"),
        "volumeMounts": volumes.mounts,
        "securityContext": pods.READ_ONLY,
    }
    spec = pods.pod_spec([container], name, volumes=volumes.volumes, automountServiceAccountToken=True)
    cron = {
        "schedule": "*/5 * * * *",
        "concurrencyPolicy": "Replace",
        "successfulJobsHistoryLimit": 1,
        "jobTemplate": objects.job(pods.pod_template(name, owner.on_system_pool(spec)), 1, retries=2, hours=None),
    }
    return owner.kubernetes("batch/v1:CronJob", name, {"spec": cron}, depends_on=after)
