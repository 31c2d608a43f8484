"""GemmaVllmStack."""

import json
import shlex
from typing import Any, ClassVar

import pulumi

from gke_ai.args.blueprint import VllmEntry
from gke_ai.args.serving import GemmaVllmStackArgs
from gke_ai.catalog import images
from gke_ai.cluster.member import restart_on_rotation
from gke_ai.identity.binding import bucket_identity
from gke_ai.identity.buckets import WRITE_OBJECTS, given_bucket, planning_name
from gke_ai.kubernetes import pods
from gke_ai.planning.engines import HTTP_PORT
from gke_ai.planning.gpu_shares import GpuShares
from gke_ai.planning.serving import DOWNLOAD_REQUESTS
from gke_ai.pools.node_pool import AcceleratorPool
from gke_ai.runtime.child import Child
from gke_ai.runtime.preflight import guarded
from gke_ai.runtime.session import linked
from gke_ai.serving.gateway import Backend
from gke_ai.serving.model_server import ModelServer, ServerPod
from gke_ai.serving.publishing import Published, publish

_DOWNLOAD_HOURS = 2
# The user that vLLM's CUDA image has ready.
_AS_VLLM_USER = {**pods.NON_ROOT, "runAsUser": 2000, "runAsGroup": 0}
_FAST_READS = (
    "metadata-cache:ttl-secs:-1",
    "file-cache:max-size-mb:-1",
    "file-cache:cache-file-for-range-read:true",
    "file-cache:enable-parallel-downloads:true",
)


class GemmaVllmStack(ModelServer):
    """Gemma 2, 3 or 4 on vLLM. The weights are downloaded once, into a bucket that each replica reads."""

    token = "GemmaVllmStack"
    interchangeable_with = "GemmaJetStreamStack"

    ports: ClassVar = {"http": HTTP_PORT}
    metrics_port, metrics_path = HTTP_PORT, "/metrics"
    queue_metric = "vllm:num_requests_waiting"

    published: Published | None = None

    def __init__(
        self,
        name: str,
        args: GemmaVllmStackArgs,
        opts: pulumi.ResourceOptions | None = None,
        *,
        pool: AcceleratorPool,
        hf_token: pulumi.Input[str] | None = None,
        api_key: pulumi.Input[str] | None = None,
        bucket: pulumi.Input[str] | None = None,
    ) -> None:
        bucket = given_bucket(args, bucket)
        pool.cluster.require("the Cloud Storage FUSE driver", f"models.{name}")
        super().__init__(
            name, linked(VllmEntry, args, pool=pool.name, bucket=planning_name(bucket)), opts, pool, bucket
        )
        if "api_key" in self.plan.secrets:
            self.api_key_secret = self.secret(f"{name}-api-key", {"key": guarded("api_key", api_key, self.path)})
        # In a user's bucket, other stacks may keep the same model.
        owner = "" if self.plan.own_bucket else f"{self.cluster.plan.own_name}/{name}/"
        folder = f"vllm/{owner}{args.model}/{args.revision}"
        self.download_job = self._download(args, folder, hf_token)
        self._serve(self._pod(args, folder))
        if args.api:
            backend = Backend(self.deployment, HTTP_PORT, path="/v1", health_path="/health")
            self.published = publish(self, args.api, backend, f"{self.path}.api")
        self.register_outputs({"url": self.url})

    @property
    def call_command(self) -> str:
        body = json.dumps({"model": self.plan.model.name, "messages": [{"role": "user", "content": "What is a TPU?"}]})
        address = self.published.url if self.published else f"http://localhost:{HTTP_PORT}"
        key = ' -H "Authorization: Bearer $(pulumi config get api_key)"' if self.api_key_secret else ""
        return f"curl {address}/v1/chat/completions{key} -H 'Content-Type: application/json' -d {shlex.quote(body)}"

    def _download(self, args: GemmaVllmStackArgs, folder: str, hf_token: pulumi.Input[str] | None) -> Child:
        name = f"{self.name}-download"
        writer = bucket_identity(self, f"{self.name}-writer", self.bucket_name, WRITE_OBJECTS)
        program_name, program = self.config_map(name, pods.program_files("weights.py"))
        after, token_secret = [*writer.resources, program], args.hf_token_secret
        if "hf_token" in self.plan.secrets:
            token_secret = f"{self.name}-hf-token"
            after.append(self.secret(token_secret, {"token": guarded("hf_token", hf_token, self.path)}))

        mount_options = [f"uid={pods.USER_ID}", f"gid={pods.USER_ID}", "write:enable-streaming-writes:true"]
        volumes = pods.Volumes().config_map("/program", program_name).scratch("/tmp")
        volumes.bucket("/bucket", self.bucket_name, mount_options)
        settings = {
            "MODEL_REPOSITORY": self.plan.model.repository,
            "MODEL_REVISION": args.revision,
            "WEIGHTS_DIR": f"/bucket/{folder}",
            "HOME": "/tmp",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "PYTHONUNBUFFERED": "1",
        }
        token = [pods.secret_variable("HF_TOKEN", token_secret, "token")] if token_secret else []
        container = {
            "name": "download",
            "image": images.GRADIO,
            "command": ["python", "/program/weights.py"],
            "env": [*pods.variables(settings), *token],
            "resources": {"requests": DOWNLOAD_REQUESTS},
            "volumeMounts": volumes.mounts,
            "securityContext": pods.READ_ONLY,
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }
        spec = self.on_system_pool(pods.pod_spec([container], writer.account, volumes=volumes.volumes))
        return self._prepare(name, spec, pods.MOUNTS_A_BUCKET, _DOWNLOAD_HOURS, None, after)

    def _pod(self, args: GemmaVllmStackArgs, folder: str) -> ServerPod:
        # Compiled code is cached here. It outlives the container, so a start that ran out of time need not begin again.
        volumes = pods.Volumes().scratch("/cache")
        is_under_mps = self.pool.placement().host_ipc
        # Under MPS the pod talks to the GPU through the host's shared memory, which this would hide.
        if not is_under_mps:
            volumes.shared_memory()
        volumes.bucket("/weights", self.bucket_name, [f"only-dir={folder}", *_FAST_READS], read_only=True)
        flags, after, secrets = dict(self.plan.engine.flags), [self.download_job], []
        if not args.image:  # An older vLLM would refuse to start with it.
            flags.setdefault("shutdown-timeout", str(pods.DRAIN_SECONDS))
        annotations: dict[str, Any] = dict(pods.MOUNTS_A_BUCKET)
        settings = {
            "HF_HUB_OFFLINE": "1",
            "VLLM_CACHE_ROOT": "/cache/vllm",
            "VLLM_NO_USAGE_STATS": "1",
            "VLLM_ENGINE_READY_TIMEOUT_S": str(60 * args.startup_minutes),
        }
        is_on_gpus = isinstance(self.pool.plan.hardware, GpuShares)
        if is_on_gpus:
            # GKE mounts the driver here, and newer CUDA images do not look for it there.
            settings["LD_LIBRARY_PATH"] = "/usr/local/nvidia/lib64:/usr/local/cuda/lib64"
            settings["HOME"] = "/cache"
        else:
            settings["VLLM_XLA_CACHE_PATH"] = "/cache/xla"
        if self.api_key_secret:
            guard_name, guard = self.config_map(f"{self.name}-guard", pods.program_files("api_guard.py"))
            volumes.config_map("/guard", guard_name)
            settings["PYTHONPATH"], flags["middleware"] = "/guard", "api_guard.RequireApiKey"
            secrets = [pods.secret_variable("VLLM_API_KEY", self.api_key_secret.pulumi_resource_name, "key")]
            annotations |= restart_on_rotation(self.api_key_secret)
            after += [guard, self.api_key_secret]
        container = {
            "command": ["vllm", "serve", "/weights"],
            "args": pods.literals(_as_option(flag, value) for flag, value in flags.items()),
            "env": [*pods.variables(settings), *secrets],
            "ports": [{"containerPort": HTTP_PORT}],
            "volumeMounts": volumes.mounts,
            "lifecycle": pods.delay_stop(),
            # MPS serves one user at a time, and the other pods on the GPU are most likely root.
            "securityContext": _AS_VLLM_USER if is_on_gpus and not is_under_mps else pods.CONFINED,
        }
        probe = {"httpGet": {"path": "/health", "port": HTTP_PORT}}
        return ServerPod(
            container, probe, volumes=volumes.volumes, annotations=annotations, after=after, public=args.api
        )


def _as_option(flag: str, value: str) -> str:
    switches = {"": f"--{flag}", "true": f"--{flag}", "false": f"--no-{flag}"}
    return switches.get(value, f"--{flag}={value}")
