"""The serving core that both engines share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pulumi

from gke_ai.args.base import Span, bounds
from gke_ai.args.blueprint import ModelEntry
from gke_ai.args.public import PublicAddress
from gke_ai.cluster.member import NO_WAIT, ClusterMember, waiting
from gke_ai.identity.binding import Identity, bucket_identity
from gke_ai.identity.buckets import READ_OBJECTS, private_bucket
from gke_ai.kubernetes import objects, pods
from gke_ai.planning.engines import HTTP_PORT
from gke_ai.planning.placement import place
from gke_ai.planning.pools import Pool
from gke_ai.planning.serving import users_bucket
from gke_ai.pools.node_pool import AcceleratorPool
from gke_ai.runtime.child import Child
from gke_ai.serving.publishing import GUARDED, public_peers
from gke_ai.serving.scaling import autoscale, keep_hours

_PROBE_SECONDS = 10
_PREPARATION_RETRIES = 2


@dataclass(frozen=True)
class ServerPod:
    """What an engine contributes to its pod."""

    container: pods.Manifest
    probe: pods.Manifest
    sidecars: Sequence[pods.Manifest] = ()
    volumes: Sequence[pods.Manifest] = ()
    annotations: Mapping[str, Any] = field(default_factory=dict)
    after: Sequence[Child] = ()
    public: PublicAddress | None = None


class ModelServer(ClusterMember):
    ports: ClassVar[Mapping[str, int]]
    metrics_port: ClassVar[int]
    metrics_path: ClassVar[str]
    queue_metric: ClassVar[str]

    bucket: Child | None = None
    api_key_secret: Child | None = None

    def __init__(
        self,
        name: str,
        entry: ModelEntry,
        opts: pulumi.ResourceOptions | None,
        pool: AcceleratorPool,
        bucket: pulumi.Input[str] | None,
    ) -> None:
        cluster, self.path = pool.cluster, f"models.{name}"
        cluster.session.ask("models", name, entry, cluster.name)
        cluster.require("Managed Prometheus", self.path)
        super().__init__(name, opts, cluster)
        self.pool = pool
        self.plan = cluster.session.plan.models[name]
        self.url = f"http://{name}.{cluster.namespace}.svc:{HTTP_PORT}"
        self.bucket_name: pulumi.Input[str] = (
            self._create_bucket(self.plan.own_bucket) if self.plan.own_bucket else bucket or str(users_bucket(entry))
        )

    @property
    def port_forward_command(self) -> str:
        return f"kubectl port-forward --namespace {self.cluster.namespace} service/{self.name} {HTTP_PORT}"

    def _create_bucket(self, name: str) -> pulumi.Output[str]:
        # It holds only what can be made again, so it goes with the stack.
        self.bucket = private_bucket(
            self,
            name,
            self.cluster.region,
            force_destroy=True,
            labels=dict(self.project.labels),
            depends_on=[self.cluster.apis["storage"]],
        )
        return self.bucket.output("name")

    def _prepare(
        self,
        name: str,
        spec: pods.Manifest,
        annotations: Mapping[str, str],
        hours: float,
        on: Pool | None,
        after: Sequence[Child],
    ) -> Child:
        """The one-off Job that puts the weights in the bucket."""
        template = pods.pod_template(name, spec, annotations=annotations)
        # One failure would otherwise fail every later update too. A queued Job is only unfinished, and must stay.
        retry = None if on and on.mode == "flex-start" else {"pulumi.com/replaceUnready": "true"}
        return self.kubernetes(
            "batch/v1:Job",
            name,
            objects.job(template, 1, _PREPARATION_RETRIES, hours),
            depends_on=after,
            replace_on_changes=objects.JOB_IMMUTABLES,
            **waiting(60 * hours, on, retry),
        )

    def _serve(self, pod: ServerPod) -> None:
        name, args = self.name, self.plan.args
        reader = bucket_identity(self, f"{name}-server", self.bucket_name, READ_OBJECTS)
        rules = [
            objects.allow([objects.SAME_NAMESPACE], *self.ports.values()),
            objects.allow([objects.from_namespace("gmp-system")], self.metrics_port),
            *([objects.allow(public_peers(pod.public), HTTP_PORT)] if pod.public else []),
        ]
        policy = self.kubernetes("networking.k8s.io/v1:NetworkPolicy", name, objects.network_policy(name, rules))

        minutes = objects.NODE_START_MINUTES + args.startup_minutes
        # The count has one owner: Pulumi, or else the autoscaler and the schedule, which take it over as it is.
        is_scaled = isinstance(args.replicas, Span) or args.active_hours
        self.deployment = self.kubernetes(
            "apps/v1:Deployment",
            name,
            objects.deployment(name, self._template(pod, reader), *bounds(args.replicas), minutes),
            ignore_changes=["spec.replicas"] if is_scaled else None,
            depends_on=[*self.pool.ready, *reader.resources, policy, *pod.after],
            # Taking the count back from the autoscaler or the schedule would otherwise be a conflict.
            **waiting(minutes, self.pool.plan, {"pulumi.com/patchForce": "true"}),
        )
        self.service = self.kubernetes(
            "core/v1:Service",
            name,
            objects.service(name, self.ports),
            annotations=NO_WAIT,
            depends_on=[self.deployment],
        )
        endpoint = {"port": self.metrics_port, "path": self.metrics_path, "interval": "15s"}
        self.kubernetes(
            "monitoring.googleapis.com/v1:PodMonitoring",
            name,
            {"spec": {"selector": objects.selector(name), "endpoints": [endpoint]}},
            # GKE installs this kind some minutes after the cluster is up.
            depends_on=[self.deployment],
        )
        if isinstance(args.replicas, Span):
            autoscale(self, self.deployment, args.replicas, self.queue_metric, args.queue_target)
        if args.active_hours:
            keep_hours(self, self.deployment, args.active_hours, bounds(args.replicas))

    def _template(self, pod: ServerPod, reader: Identity) -> pods.Manifest:
        engine = self.plan.engine
        probe = {**pod.probe, "periodSeconds": _PROBE_SECONDS, "timeoutSeconds": 5}
        server = {
            # A preview merges containers of one name, and one engine's probes cannot join another's.
            "name": self.plan.args.engine,
            "image": engine.image,
            "resources": pods.requests(engine.cpu, engine.memory, engine.storage),
            "startupProbe": {
                **probe,
                "failureThreshold": self.plan.args.startup_minutes * 60 // _PROBE_SECONDS,
            },
            "readinessProbe": probe,
            # Compiling a new shape can stall an engine for minutes.
            "livenessProbe": {**probe, "failureThreshold": 30},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            **pod.container,
        }
        if self.plan.args.image:
            server["securityContext"] = pods.UNPRIVILEGED
        spec = pods.pod_spec(
            [server, *pod.sidecars],
            reader.account,
            volumes=list(pod.volumes),
            terminationGracePeriodSeconds=pods.GRACE_SECONDS,
        )
        placed = place(self.pool.plan, engine.devices).apply(spec)
        return pods.pod_template(self.name, placed, GUARDED if pod.public else None, pod.annotations)
