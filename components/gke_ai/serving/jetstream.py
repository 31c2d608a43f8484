"""GemmaJetStreamStack."""

import json
import shlex
from typing import ClassVar

import pulumi

from gke_ai.args.blueprint import JetStreamEntry
from gke_ai.args.serving import GemmaJetStreamStackArgs
from gke_ai.catalog import images
from gke_ai.catalog.models import KAGGLE_HANDLES
from gke_ai.identity.binding import bucket_identity
from gke_ai.identity.buckets import WRITE_OBJECTS, given_bucket, planning_name
from gke_ai.kubernetes import pods
from gke_ai.planning.engines import HTTP_PORT
from gke_ai.planning.jetstream import CONVERSION_HOURS, GRPC_PORT, METRICS_PORT, SIDECAR_REQUESTS, Conversion
from gke_ai.planning.placement import place
from gke_ai.pools.tpu import TpuNodePool
from gke_ai.runtime.child import Child
from gke_ai.runtime.preflight import guarded
from gke_ai.runtime.session import linked
from gke_ai.serving.model_server import ModelServer, ServerPod


class GemmaJetStreamStack(ModelServer):
    """The first Gemma on JetStream: a bucket, a conversion Job, the server and a cluster-internal Service."""

    token = "GemmaJetStreamStack"
    interchangeable_with = "GemmaVllmStack"

    ports: ClassVar = {"http": HTTP_PORT, "grpc": GRPC_PORT}
    metrics_port, metrics_path = METRICS_PORT, "/"
    queue_metric = "jetstream_prefill_backlog_size"

    conversion_job: Child | None = None
    conversion_pool: Child | None = None

    def __init__(
        self,
        name: str,
        args: GemmaJetStreamStackArgs,
        opts: pulumi.ResourceOptions | None = None,
        *,
        pool: TpuNodePool,
        kaggle_json: pulumi.Input[str] | None = None,
        bucket: pulumi.Input[str] | None = None,
    ) -> None:
        bucket = given_bucket(args, bucket)
        credentials = None if args.checkpoint else guarded("kaggle_json", kaggle_json, f"models.{name}")
        super().__init__(
            name,
            linked(JetStreamEntry, args, pool=pool.name, bucket=planning_name(bucket)),
            opts,
            pool,
            bucket,
        )
        # In a user's bucket, other stacks may keep the same model.
        folder = "jetstream" if self.plan.own_bucket else f"jetstream/{self.cluster.plan.own_name}/{name}"
        self.checkpoint = args.checkpoint or pulumi.Output.format(
            "gs://{0}/{1}/{2}", self.bucket_name, folder, args.model
        )
        if self.plan.conversion and credentials:
            self.conversion_job = self._convert(self.plan.conversion, credentials)

        flags = pods.literals(f"{flag}={value}" for flag, value in self.plan.engine.flags.items()) or []
        http = {
            "name": "http",
            "image": args.http_image,
            "ports": [{"containerPort": HTTP_PORT}],
            "resources": {"requests": SIDECAR_REQUESTS},
            "readinessProbe": {"tcpSocket": {"port": HTTP_PORT}},
            "lifecycle": pods.delay_stop(),
            "securityContext": pods.READ_ONLY if args.http_image == images.JETSTREAM_HTTP else pods.UNPRIVILEGED,
        }
        filter_name, log_filter = self.config_map(
            f"{name}-logging", pods.program_files("jetstream_logging", "sitecustomize.py")
        )
        volumes = pods.Volumes().config_map("/logging", filter_name)
        self._serve(
            ServerPod(
                container={
                    "args": [*flags, pulumi.Output.concat("load_parameters_path=", self.checkpoint)],
                    "ports": [{"containerPort": GRPC_PORT}, {"containerPort": METRICS_PORT}],
                    # Another image may have a path of its own.
                    "env": None if args.image else pods.variables({"PYTHONPATH": "/logging"}),
                    "volumeMounts": volumes.mounts,
                    # It cannot drain, so it stays up while the sidecar does.
                    "lifecycle": pods.delay_stop(pods.DRAIN_SECONDS),
                    "securityContext": pods.CONFINED,
                },
                # The sidecar answers even when the engine is down. This port opens once the weights are loaded.
                probe={"tcpSocket": {"port": GRPC_PORT}},
                sidecars=[http],
                volumes=volumes.volumes,
                after=[log_filter, *([self.conversion_job] if self.conversion_job else [])],
            )
        )
        self.register_outputs({"url": self.url, "checkpoint": self.checkpoint})

    @property
    def call_command(self) -> str:
        prompt = "What is a TPU?"
        if self.plan.model.instruction_tuned:
            prompt = f"<start_of_turn>user\n{prompt}<end_of_turn>\n<start_of_turn>model\n"
        body = shlex.quote(json.dumps({"prompt": prompt, "max_tokens": 200}))
        return f"curl http://localhost:{HTTP_PORT}/generate -H 'Content-Type: application/json' -d {body}"

    def _convert(self, conversion: Conversion, credentials: pulumi.Output[str]) -> Child:
        name, model, needs = conversion.claim.name, self.plan.model, conversion.needs
        pool = self.cluster.session.plan.pools[conversion.claim.pool]
        if conversion.own_pool:
            self.conversion_pool = self.cluster.add_node_pool(self, name, pool, pool.groups()[0])
        writer = bucket_identity(self, f"{self.name}-writer", self.bucket_name, WRITE_OBJECTS)
        secret_name = f"{self.name}-kaggle"
        secret = self.secret(secret_name, {"kaggle.json": credentials})
        program_name, program = self.config_map(name, pods.program_files("conversion"))

        volumes = pods.Volumes().config_map("/program", program_name).scratch("/scratch")
        volumes.add("/kaggle", {"secret": {"secretName": secret_name, "defaultMode": 0o444}}, read_only=True)
        container = {
            "name": "convert",
            # The server's own image, so that what writes the checkpoint matches what reads it.
            "image": self.plan.engine.image,
            "command": ["python3", "/program/convert.py"],
            "env": pods.variables(
                {
                    "KAGGLE_HANDLE": KAGGLE_HANDLES[model.name],
                    "KAGGLE_JSON_FILE": "/kaggle/kaggle.json",
                    "MAXTEXT_MODEL": self.plan.engine.flags["model_name"],
                    "MODEL_PARAMETERS": str(model.parameters),
                    "CHECKPOINT_URL": self.checkpoint,
                    "SCRATCH_DIR": "/scratch",
                    "HOME": "/scratch",
                    "PYTHONUNBUFFERED": "1",
                }
            ),
            "resources": pods.requests(needs.cpu, needs.memory, needs.storage),
            "volumeMounts": volumes.mounts,
            "securityContext": pods.UNPRIVILEGED if self.plan.args.image else pods.NON_ROOT,
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }
        # It asks for no chips even on the TPU's host, so it never competes with a server for them.
        spec = place(pool, devices=0).apply(pods.pod_spec([container], writer.account, volumes=volumes.volumes))
        nodes = [self.conversion_pool] if self.conversion_pool else self.pool.ready
        return self._prepare(name, spec, {}, CONVERSION_HOURS, pool, [*nodes, *writer.resources, secret, program])
