"""Plans Workload Identity service accounts."""

from dataclasses import dataclass

from gke_ai.args.blueprint import Entry
from gke_ai.args.identity import WorkloadIdentitySAArgs
from gke_ai.planning.buckets import check_uniform_access
from gke_ai.planning.cluster.cluster import cluster_of
from gke_ai.planning.draft import Draft
from gke_ai.planning.names import PROJECT, check_name, no_such, reserve_account
from gke_ai.planning.plan import Record


@dataclass(frozen=True, kw_only=True)
class Identity(Record):
    """A Kubernetes service account with roles in Google Cloud."""

    namespace: str


def plan_identity(draft: Draft, entry: Entry[WorkloadIdentitySAArgs]) -> None:
    """Plan one identity."""
    args, path, cluster = entry.args, entry.path, cluster_of(draft)
    account, namespace = args.kubernetes_account or entry.name, args.namespace or cluster.namespace
    check_name(draft, entry)
    reserve_account(draft, account, path, namespace)
    if not args.google_account:
        for bucket in args.bucket_roles:
            check_uniform_access(draft, bucket, f"{path}.bucket_roles.{bucket}")
    elif "@" not in args.google_account:
        draft.reserve("Google account", args.google_account, f"{path}.google_account", within=PROJECT)
    if account == "default" and args.create_kubernetes_account:
        draft.findings.error(path, "Kubernetes makes the account default. Set create_kubernetes_account: false.")
    if namespace not in ("default", cluster.namespace) and not cluster.args.existing:
        draft.findings.warn(
            f"{path}.namespace", f"A new cluster has no namespace {namespace}. Create it, or remove this key."
        )
    draft.put(Identity(name=entry.name, path=path, namespace=namespace))


def check_linked_identity(draft: Draft, name: str | None, path: str) -> None:
    """Check that the identity that a workload names exists, in the workload's namespace."""
    if name is None or not draft.invalid_paths.isdisjoint({"identities", f"identities.{name}"}):
        return
    identity, namespace = draft.get(Identity, name), cluster_of(draft).namespace
    if identity is None:
        known = [each.name for each in draft.all(Identity)]
        draft.findings.error(f"{path}.identity", no_such("identity", name, known, "identities"))
    elif identity.namespace != namespace:
        draft.findings.error(
            f"{path}.identity",
            f"{name} is in namespace {identity.namespace}, and workloads run in {namespace}. Use one namespace.",
        )
