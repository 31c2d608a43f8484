"""TpuVm."""

from collections.abc import Sequence

import pulumi

from gke_ai.args.blueprint import TpuVmEntry
from gke_ai.args.training import TpuVmArgs
from gke_ai.cluster.inputs import CLOUD_PLATFORM_SCOPE
from gke_ai.cluster.network import Network, create_network, existing_network
from gke_ai.identity.buckets import BucketGrant, given_bucket, grant_on_bucket, planning_name
from gke_ai.programs import tpu_vm as program
from gke_ai.runtime.child import Child
from gke_ai.runtime.component import Component, google_provider
from gke_ai.runtime.session import linked, project_of, session_for
from gke_ai.training.results import results_bucket, results_url

_SUBNET_RANGE = "10.0.0.0/20"
_IAP_RANGE = "35.235.240.0/20"
# Google requires the first of any account that calls the TPU API. The others are for its agents on the VM.
_PROJECT_ROLES = ("roles/tpu.viewer", "roles/logging.logWriter", "roles/monitoring.metricWriter")


class TpuVm(Component):
    """A Cloud TPU VM with no public address, which stops or deletes itself at its deadline."""

    token = "TpuVm"

    vm: Child | None = None
    """None once its script has ended and the VM is gone."""
    bucket: Child | None = None

    def __init__(
        self,
        name: str,
        args: TpuVmArgs,
        opts: pulumi.ResourceOptions | None = None,
        *,
        bucket: pulumi.Input[str] | None = None,
    ) -> None:
        bucket = given_bucket(args, bucket)
        provider = google_provider(opts)
        session = session_for(provider)
        project = project_of(session, provider)
        session.ask("tpu_vms", name, linked(TpuVmEntry, args, bucket=planning_name(bucket)))
        super().__init__(name, opts, project)
        self.plan = plan = session.plan.tpu_vms[name]
        self._own_name = session.scope.name_for(name, "vm", limit=30)
        self._apis = self.enable_apis(
            "cloudquotas", "cloudresourcemanager", "compute", "iam", "iap", "monitoring", "storage", "tpu"
        )

        if plan.run.own_bucket:
            self.bucket = results_bucket(
                self,
                plan.run.own_bucket,
                plan.region,
                session.plan,
                delete_results=args.delete_results,
                after=[self._apis["storage"]],
            )
            bucket = self.bucket.output("name")
        assert bucket
        self.results_url = results_url(bucket, plan.run.prefix if plan.run.script else "")
        if not plan.finished:
            self.vm = self._create_vm(bucket)
        self.register_outputs({"results_url": self.results_url})

    @property
    def ssh_command(self) -> pulumi.Output[str]:
        return pulumi.Output.format(
            "gcloud alpha compute tpus tpu-vm ssh {0} --zone {1} --project {2} --tunnel-through-iap",
            *(self.plan.node_name, self.plan.args.zone, self.project.id),
        )

    def _create_vm(self, bucket: pulumi.Input[str]) -> Child:
        plan, args = self.plan, self.plan.args
        network, firewalls = self._network()
        account, grants = self._account(bucket)
        agent = self.google(
            "projects.ServiceIdentity",
            self.name,
            {"service": "tpu.googleapis.com"},
            depends_on=[self._apis["tpu"]],
        )
        scheduling = {"spot": {"spot": True}, "reservation": {"reserved": True}}
        return self.google(
            "tpu.V2Vm",
            self.name,
            {
                "name": plan.node_name,
                "zone": args.zone,
                "acceleratorType": plan.type.name,
                "runtimeVersion": args.runtime_version or plan.type.series.runtime_version,
                "schedulingConfig": scheduling.get(plan.choice.mode),
                "networkConfig": {
                    "network": network.id,
                    "subnetwork": network.subnet_id,
                    "enableExternalIps": False,
                },
                "serviceAccount": {"email": account.output("email"), "scopes": [CLOUD_PLATFORM_SCOPE]},
                "description": f"gke-ai, {plan.choice.mode}",
                "tags": [self._own_name],
                "labels": {**self.project.labels, **args.resource_labels},
                "metadata": pulumi.Output.all(self.project.id, bucket).apply(lambda known: self._metadata(*known)),
            },
            ["state"],
            depends_on=[agent, *grants, *firewalls, *network.egress],
            # Google may echo more in these than we sent, which would replace the VM on every update.
            # The description carries the mode instead.
            ignore_changes=["networkConfigs", "schedulingConfig"],
            replace_on_changes=["description"],
            # On a timeout the provider forgets a VM that may still appear.
            custom_timeouts=pulumi.CustomTimeouts(create="60m"),
        )

    def _metadata(self, project: str, bucket: str) -> dict[str, str]:
        plan = self.plan
        settings = program.Settings(
            node=f"projects/{project}/locations/{plan.args.zone}/nodes/{plan.node_name}",
            bucket=bucket,
            prefix=plan.run.prefix,
            max_hours=plan.args.max_hours,
            end="stop" if plan.stops else "delete",
            packages=list(plan.run.packages),
            args=list(plan.args.args),
            env=dict(plan.args.env),
        )
        return program.metadata(settings, plan.run.script)

    def _network(self) -> tuple[Network, list[Child]]:
        plan = self.plan
        if plan.args.network:
            return existing_network(self, plan.args.network, plan.region), []
        network = create_network(self, self._own_name, plan.region, _SUBNET_RANGE, self._apis["compute"])
        rules = {"ssh": (_IAP_RANGE, {"protocol": "tcp", "ports": ["22"]})}
        if plan.type.hosts > 1:
            rules["workers"] = (_SUBNET_RANGE, {"protocol": "all"})
        return network, [
            self.google(
                "compute.Firewall",
                f"{self.name}-{purpose}",
                {
                    "name": f"{self._own_name}-{purpose}",
                    "network": network.id,
                    "sourceRanges": [source],
                    "targetTags": [self._own_name],
                    "allows": [allowed],
                },
            )
            for purpose, (source, allowed) in rules.items()
        ]

    def _account(self, bucket: pulumi.Input[str]) -> tuple[Child, Sequence[Child]]:
        account = self.google(
            "serviceaccount.Account",
            self.name,
            {"accountId": self._own_name, "displayName": f"TPU VM {self._own_name}"},
            ["email", "uniqueId"],
            depends_on=[self._apis["iam"]],
        )
        member = pulumi.Output.format("serviceAccount:{0}", account.output("email"))
        # The TPU API has no resource conditions, so this reaches every TPU VM in the project.
        ending_role = self.google(
            "projects.IAMCustomRole",
            self.name,
            {
                # A deleted role's id cannot be used again for weeks, and a new account has a new unique id.
                "roleId": pulumi.Output.format("endTpuVm_{0}", account.output("uniqueId")),
                "title": f"End TPU VM {self._own_name}",
                "permissions": list(program.PERMISSIONS),
            },
            ["name"],
        )
        roles = {"end-itself": ending_role.output("name"), **{role: role for role in _PROJECT_ROLES}}
        grants = [
            self.google(
                "projects.IAMMember",
                f"{self.name}-{key}",
                {"role": role, "member": member},
                depends_on=[self._apis["cloudresourcemanager"]],
            )
            for key, role in roles.items()
        ]
        on_bucket = BucketGrant("bucket", bucket, ["roles/storage.objectUser"])
        return account, [*grants, *grant_on_bucket(self, self.name, on_bucket, member)]
