"""GradioFrontend."""

import pulumi

from gke_ai.args.public import GradioFrontendArgs
from gke_ai.cluster.member import NO_WAIT, ClusterMember, restart_on_rotation, waiting
from gke_ai.kubernetes import objects, pods
from gke_ai.planning.serving import CHAT_REQUESTS
from gke_ai.runtime.child import Child
from gke_ai.runtime.preflight import guarded
from gke_ai.serving.gateway import Backend
from gke_ai.serving.model_server import ModelServer
from gke_ai.serving.publishing import GUARDED, Published, public_peers, publish

CHAT_PORT = 7860
_HEALTH_PATH = "/healthz"
_MOST_CONVERSATIONS = 256


class GradioFrontend(ClusterMember):
    """A chat page for a model server. It does not wait for the model, and says so while that loads."""

    token = "GradioFrontend"

    published: Published | None = None

    def __init__(
        self,
        name: str,
        args: GradioFrontendArgs | None = None,
        opts: pulumi.ResourceOptions | None = None,
        *,
        backend: ModelServer,
        chat_password: pulumi.Input[str] | None = None,
    ) -> None:
        args, cluster = args or GradioFrontendArgs(), backend.cluster
        cluster.session.ask("chats", name, args, cluster.name)
        path = cluster.session.plan.chats[name].path
        has_login = args.domain is not None or chat_password is not None
        password = guarded("chat_password", chat_password, path) if has_login else None
        super().__init__(name, opts, cluster)

        secrets = {"CHAT_API_KEY": backend.api_key_secret} if backend.api_key_secret else {}
        if password:
            secrets["CHAT_PASSWORD"] = self.secret(f"{name}-password", {"key": password})
        rules = [objects.allow(public_peers(args), CHAT_PORT)] if args.domain else []
        policy = self.kubernetes("networking.k8s.io/v1:NetworkPolicy", name, objects.network_policy(name, rules))
        program_name, program = self.config_map(name, pods.program_files("chat"))
        template = self._template(args, backend, program_name, secrets)
        # One replica, since a conversation's stream and a login both live in its memory.
        self.deployment = self.kubernetes(
            "apps/v1:Deployment",
            name,
            objects.deployment(name, template, 1, 1, objects.NODE_START_MINUTES),
            depends_on=[policy, program, *secrets.values()],
            **waiting(objects.NODE_START_MINUTES),
        )
        self.service = self.kubernetes(
            "core/v1:Service", name, objects.service(name, {"http": CHAT_PORT}), annotations=NO_WAIT
        )
        if args.domain:
            self.published = publish(self, args, Backend(self.deployment, CHAT_PORT, "/", _HEALTH_PATH), path, args.iap)
        self.url = self.published.url if self.published else f"http://localhost:{CHAT_PORT}"
        self.register_outputs({"url": self.url})

    @property
    def port_forward_command(self) -> str:
        return f"kubectl port-forward --namespace {self.cluster.namespace} service/{self.name} {CHAT_PORT}"

    def _template(
        self, args: GradioFrontendArgs, backend: ModelServer, program_name: str, secrets: dict[str, Child]
    ) -> pods.Manifest:
        server, has_login = backend.plan, "CHAT_PASSWORD" in secrets
        settings = {
            "CHAT_ENGINE": server.args.engine,
            "CHAT_BACKEND_URL": backend.url,
            "CHAT_MODEL": server.model.name,
            "CHAT_INSTRUCTION_TUNED": str(server.model.instruction_tuned).lower(),
            "CHAT_MAX_PROMPT_TOKENS": str(server.engine.prompt_tokens),
            "CHAT_MAX_ANSWER_TOKENS": str(server.engine.answer_tokens),
            # More than the model can take at once, so that its queue grows and the autoscaler sees it.
            "CHAT_CONCURRENCY": str(_MOST_CONVERSATIONS),
            "CHAT_HOST": "0.0.0.0",
            "CHAT_PORT": str(CHAT_PORT),
            "CHAT_LOGIN": str(has_login).lower(),
            "CHAT_USERNAME": args.username,
            "CHAT_PUBLIC_URL": args.domain and f"https://{args.domain}",
            "CHAT_DRAIN_SECONDS": str(pods.DRAIN_SECONDS),
            "HOME": "/tmp",
        }
        volumes = pods.Volumes().config_map("/srv/chat", program_name).scratch("/tmp")
        probe = {"httpGet": {"path": _HEALTH_PATH, "port": CHAT_PORT}, "timeoutSeconds": 5}
        container = {
            "name": "chat",
            "image": args.image,
            "command": ["python", "-m", "chat"],
            "workingDir": "/srv",
            "env": [
                *pods.variables(settings),
                *(pods.secret_variable(name, secret.pulumi_resource_name, "key") for name, secret in secrets.items()),
            ],
            "ports": [{"containerPort": CHAT_PORT}],
            "resources": {"requests": CHAT_REQUESTS, "limits": {"memory": CHAT_REQUESTS["memory"]}},
            "startupProbe": {**probe, "periodSeconds": 2, "failureThreshold": 90},
            "readinessProbe": probe,
            "livenessProbe": {**probe, "failureThreshold": 6},
            "volumeMounts": volumes.mounts,
            "lifecycle": pods.delay_stop(),
            "securityContext": pods.READ_ONLY,
        }
        spec = self.on_system_pool(
            pods.pod_spec([container], volumes=volumes.volumes, terminationGracePeriodSeconds=pods.GRACE_SECONDS)
        )
        annotations = {key: uid for secret in secrets.values() for key, uid in restart_on_rotation(secret).items()}
        return pods.pod_template(self.name, spec, GUARDED if has_login else None, annotations)
