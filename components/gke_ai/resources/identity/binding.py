"""A Kubernetes service account and its grants, as one unit. Grants only ever add a member."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pulumi
import pulumi_gcp as gcp
import pulumi_kubernetes as k8s

from gke_ai.args.identity import WorkloadIdentitySAArgs
from gke_ai.resources.cluster.member import ClusterMember
from gke_ai.resources.identity.buckets import BucketGrant, grant_on_bucket


@dataclass(frozen=True)
class BoundAccount:
    """A Kubernetes service account that has its roles."""

    account: str
    namespace: str
    member: pulumi.Output[str]
    """Who to name in further grants."""
    resources: list[pulumi.Resource]
    """What a workload that uses it must wait for."""


def bind_identity(
    owner: ClusterMember, name: str, args: WorkloadIdentitySAArgs, buckets: Sequence[BucketGrant] = ()
) -> BoundAccount:
    """Create a service account, and grant it the roles in `args` and `buckets`."""
    cluster = owner.cluster
    account, namespace = args.kubernetes_account or name, args.namespace or cluster.namespace
    # The identity pool appears with the project's first cluster, and grants that name it fail until then.
    after = [cluster.apis["cloudresourcemanager"], *([cluster.cluster] if cluster.cluster else [])]
    resources: list[pulumi.Resource] = []

    annotations = None
    if args.google_account:
        email = _google_account(owner, name, args.google_account)
        member = pulumi.Output.format("serviceAccount:{}", email)
        annotations = {"iam.gke.io/gcp-service-account": email}
        resources.append(
            gcp.serviceaccount.IAMMember(
                name,
                service_account_id=pulumi.Output.format("projects/-/serviceAccounts/{}", email),
                role="roles/iam.workloadIdentityUser",
                member=pulumi.Output.concat("serviceAccount:", cluster.workload_pool, f"[{namespace}/{account}]"),
                opts=owner.google_options(depends_on=[*after, cluster.apis["iam"]]),
            )
        )
    else:
        member = pulumi.Output.format(
            "principal://iam.googleapis.com/projects/{0}/locations/global/workloadIdentityPools/{1}/subject/ns/{2}/sa/{3}",
            *(cluster.project_number, cluster.workload_pool, namespace, account),
        )

    if args.create_kubernetes_account or annotations:
        kind = k8s.core.v1.ServiceAccount if args.create_kubernetes_account else k8s.core.v1.ServiceAccountPatch
        resources.append(
            kind(
                name,
                metadata={"name": account, "namespace": namespace, "annotations": annotations},
                opts=owner.kubernetes_options(),
            )
        )

    projects = [
        ("project", owner.project.id, args.roles),
        *((other, other, roles) for other, roles in args.additional_projects.items()),
    ]
    resources += [
        gcp.projects.IAMMember(
            f"{name}-{key}-{role}",
            project=project,
            role=role,
            member=member,
            opts=owner.google_options(depends_on=after),
        )
        for key, project, roles in projects
        for role in roles
    ]
    for grant in (*(BucketGrant(bucket, bucket, roles) for bucket, roles in args.bucket_roles.items()), *buckets):
        resources += grant_on_bucket(owner, name, grant, member, depends_on=after)
    return BoundAccount(account, namespace, member, resources)


def bucket_identity(owner: ClusterMember, name: str, bucket: pulumi.Input[str], roles: Sequence[str]) -> BoundAccount:
    """Create one of our own accounts, which can reach one bucket and nothing else."""
    return bind_identity(owner, name, WorkloadIdentitySAArgs(), [BucketGrant("bucket", bucket, roles)])


def _google_account(owner: ClusterMember, name: str, id_or_email: str) -> pulumi.Input[str]:
    if "@" in id_or_email:
        return id_or_email
    return gcp.serviceaccount.Account(
        name,
        project=owner.project.id,
        account_id=id_or_email,
        display_name=f"{name} in {owner.cluster.plan.name_prefix}",
        opts=owner.google_options(depends_on=[owner.cluster.apis["iam"]]),
    ).email
