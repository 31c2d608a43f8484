"""Parts of pod specs."""

import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any

from gke_ai.args.workloads import ContainerArgs

Manifest = dict[str, Any]

APP_LABEL = "app.kubernetes.io/name"
USER_ID = 1000

DRAIN_SECONDS = 120
"""How long a server that is told to stop may go on with the answers that it has begun."""
_DEREGISTER_SECONDS = 10
GRACE_SECONDS = _DEREGISTER_SECONDS + DRAIN_SECONDS + 20

# Security contexts, from the loosest to the strictest.
UNPRIVILEGED = {"allowPrivilegeEscalation": False}
"""For a user's own image, whose needs we cannot know."""
CONFINED = {**UNPRIVILEGED, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}}
"""For an image of our choice that must run as root. A TPU's device files belong to root."""
NON_ROOT = {**CONFINED, "runAsNonRoot": True, "runAsUser": USER_ID, "runAsGroup": USER_ID}
READ_ONLY = {**NON_ROOT, "readOnlyRootFilesystem": True}


def delay_stop(draining_seconds: int = 0) -> Manifest:
    """Build a lifecycle that holds back SIGTERM until new requests have stopped coming, and this much longer."""
    return {"preStop": {"sleep": {"seconds": _DEREGISTER_SECONDS + draining_seconds}}}


def literal(text: str) -> str:
    """Kubernetes expands `$(NAME)` and `$$` in commands and variables. Users' text must arrive as written."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def literals(words: Iterable[str]) -> list[str] | None:
    return [literal(word) for word in words] or None


def variables(values: Mapping[str, object]) -> list[Manifest]:
    return [
        {"name": name, "value": literal(value) if isinstance(value, str) else value}
        for name, value in sorted(values.items())
        if value is not None
    ]


def secret_variable(name: str, secret: str, key: str) -> Manifest:
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


def user_variables(args: ContainerArgs, ours: Mapping[str, object]) -> list[Manifest]:
    plain = {name: value for name, value in {**ours, **args.env}.items() if name not in args.secret_env}
    secrets = [secret_variable(name, ref.name, ref.key) for name, ref in sorted(args.secret_env.items())]
    return [*variables(plain), *secrets]


def requests(cpu: str, memory: str, storage: str | None = None) -> Manifest:
    return {"requests": {"cpu": cpu, "memory": memory, "ephemeral-storage": storage}}


def pod_spec(containers: list[Manifest], account: str | None = None, **more: Any) -> Manifest:
    return {
        "containers": containers,
        "serviceAccountName": account,
        # A Service's variables can clash with a program's own, as VLLM_PORT does.
        "enableServiceLinks": False,
        # Workload Identity does not need this token, and little else that runs here does.
        "automountServiceAccountToken": False,
        **more,
    }


def pod_template(
    app: str,
    spec: Manifest,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, Any] | None = None,
) -> Manifest:
    return {
        "metadata": {"labels": {APP_LABEL: app, **(labels or {})}, "annotations": annotations or None},
        "spec": spec,
    }


class Volumes:
    """Collects a pod's volumes and one container's mounts of them."""

    def __init__(self) -> None:
        self.volumes: list[Manifest] = []
        self.mounts: list[Manifest] = []

    def add(self, path: str, source: Manifest, *, read_only: bool = False) -> "Volumes":
        name = path.strip("/").replace("/", "-")
        self.volumes.append({"name": name, **source})
        self.mounts.append({"name": name, "mountPath": path, "readOnly": read_only or None})
        return self

    def scratch(self, path: str) -> "Volumes":
        return self.add(path, {"emptyDir": {}})

    def shared_memory(self) -> "Volumes":
        """The default 64 MB is too little for frameworks that pass tensors between processes."""
        return self.add("/dev/shm", {"emptyDir": {"medium": "Memory"}})

    def config_map(self, path: str, name: str) -> "Volumes":
        return self.add(path, {"configMap": {"name": name}}, read_only=True)

    def bucket(self, path: str, bucket: Any, options: Iterable[str], *, read_only: bool = False) -> "Volumes":
        """The pod needs the annotations in MOUNTS_A_BUCKET."""
        attributes = {"bucketName": bucket, "mountOptions": ",".join(["implicit-dirs", *options])}
        driver = {
            "driver": "gcsfuse.csi.storage.gke.io",
            "readOnly": read_only or None,
            "volumeAttributes": attributes,
        }
        return self.add(path, {"csi": driver}, read_only=read_only)


MOUNTS_A_BUCKET = {"gke-gcsfuse/volumes": "true"}


def program_files(*path: str) -> dict[str, str]:
    """The source of one of our programs, a file or a flat folder, for a ConfigMap."""
    found = files("gke_ai.programs").joinpath(*path)
    sources = sorted(found.iterdir(), key=lambda file: file.name) if found.is_dir() else [found]
    return {file.name: file.read_text("utf-8") for file in sources if file.name.endswith(".py")}
