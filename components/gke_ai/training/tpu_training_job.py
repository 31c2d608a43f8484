"""TpuTrainingJob."""

import pulumi

from gke_ai.args.blueprint import TrainingJobEntry
from gke_ai.args.training import TpuTrainingJobArgs
from gke_ai.cluster.member import ClusterMember
from gke_ai.identity.binding import bucket_identity
from gke_ai.identity.buckets import WRITE_OBJECTS, given_bucket, planning_name
from gke_ai.kubernetes import objects, pods
from gke_ai.planning.placement import place
from gke_ai.pools.tpu import TpuNodePool
from gke_ai.runtime.child import Child
from gke_ai.runtime.session import linked
from gke_ai.training.results import results_bucket, results_url
from gke_ai.workloads.slice_jobs import start_job

_OUTPUT, _PACKAGES, _SCRIPT = "/output", "/packages", "/script"
_CONFINED = "gke-ai/confined"


class TpuTrainingJob(ClusterMember):
    """A Job with one worker on each host of a slice. Its output folder is a bucket, so it resumes after preemption."""

    token = "TpuTrainingJob"

    bucket: Child | None = None

    def __init__(
        self,
        name: str,
        args: TpuTrainingJobArgs,
        opts: pulumi.ResourceOptions | None = None,
        *,
        pool: TpuNodePool,
        bucket: pulumi.Input[str] | None = None,
    ) -> None:
        bucket = given_bucket(args, bucket)
        cluster, session = pool.cluster, pool.cluster.session
        entry = linked(TrainingJobEntry, args, pool=pool.name, bucket=planning_name(bucket))
        session.ask("training_jobs", name, entry, cluster.name)
        cluster.require("the Cloud Storage FUSE driver", f"training_jobs.{name}")
        super().__init__(name, opts, cluster)
        self.plan = plan = session.plan.training_jobs[name]

        if plan.run.own_bucket:
            self.bucket = results_bucket(
                self,
                plan.run.own_bucket,
                cluster.region,
                session.plan,
                delete_results=args.delete_results,
                after=[cluster.apis["storage"]],
            )
            bucket = self.bucket.output("name")
        assert bucket
        self.results_url = results_url(bucket, plan.run.prefix)
        identity = bucket_identity(self, f"{name}-trainer", bucket, WRITE_OBJECTS)
        peers = objects.allow([{"podSelector": objects.selector(name)}])
        after = [
            *identity.resources,
            self.kubernetes("networking.k8s.io/v1:NetworkPolicy", name, objects.network_policy(name, [peers])),
        ]

        # Any user may write, since the image chooses its own.
        folder = [f"only-dir={plan.run.prefix}output", "file-mode=666", "dir-mode=777"]
        volumes = pods.Volumes().shared_memory().bucket(_OUTPUT, bucket, folder)
        security: pulumi.Input[pods.Manifest] = pods.UNPRIVILEGED
        if plan.run.script:
            # A new pod template restarts a run. So the script's ConfigMap keeps the labels that it was made with,
            # and a run that began without this one keeps its security context.
            config_map, script = self.config_map(
                f"{name}-script", {"main.py": plan.run.script}, first_labels={_CONFINED: "true"}
            )
            volumes.config_map(_SCRIPT, config_map)
            after.append(script)
            if not args.image:
                security = script.output("metadata").apply(
                    lambda metadata: pods.CONFINED if _CONFINED in (metadata.get("labels") or {}) else pods.UNPRIVILEGED
                )
        spec = place(pool.plan, plan.claim.pod.devices).apply(self._pod_spec(volumes, identity.account, security))
        template = pods.pod_template(name, spec, annotations=pods.MOUNTS_A_BUCKET)
        self.job = start_job(
            self,
            pool,
            template,
            pods=plan.claim.replicas,
            retries=args.retries,
            hours=args.max_hours,
            after=after,
        )
        self.register_outputs({"results_url": self.results_url})

    @property
    def logs_command(self) -> str:
        return f"kubectl logs --namespace {self.cluster.namespace} --follow job/{self.name} --container trainer"

    def _pod_spec(self, volumes: pods.Volumes, account: str, security: pulumi.Input[pods.Manifest]) -> pods.Manifest:
        plan, args = self.plan, self.plan.args
        ours = {"GKE_AI_OUTPUT_DIR": _OUTPUT, "PJRT_DEVICE": "TPU", "PYTHONUNBUFFERED": "1"}
        installers = []
        if plan.run.packages:
            # A user base, unlike --target, lets pip keep what the image already has.
            ours["PYTHONUSERBASE"] = _PACKAGES
            installers.append(
                {
                    "name": "install",
                    "image": plan.image,
                    "command": ["python3", "-m", "pip", "install", "--user", "--no-cache-dir", "--"],
                    "args": pods.literals(plan.run.packages),
                    "env": pods.user_variables(args, ours),
                    "volumeMounts": volumes.scratch(_PACKAGES).mounts[-1:],
                    "securityContext": security,
                }
            )
        trainer = {
            "name": "trainer",
            "image": plan.image,
            "command": ["python3", f"{_SCRIPT}/main.py"] if plan.run.script else pods.literals(args.command),
            "args": pods.literals(args.args),
            "env": pods.user_variables(args, ours),
            "resources": pods.requests(args.cpu, args.memory, plan.storage),
            "volumeMounts": volumes.mounts,
            "securityContext": security,
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }
        return pods.pod_spec([trainer], account, initContainers=installers or None, volumes=volumes.volumes)
