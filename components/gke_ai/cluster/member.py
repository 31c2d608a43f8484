"""The base of components that live in a cluster."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi

from gke_ai.cluster.gke_cluster import GkeCluster
from gke_ai.planning.pools import Pool
from gke_ai.planning.scope import short_digest
from gke_ai.runtime.child import Child, Inputs
from gke_ai.runtime.component import Component, provider_in

NO_WAIT = {"pulumi.com/skipAwait": "true"}
# Pulumi then skips the wait for deletion too, so an object with pods must vanish at once or block its replacement.
NO_WAIT_FOR_PODS = {**NO_WAIT, "pulumi.com/deletionPropagationPolicy": "background"}

_CLUSTER_WIDE = ("ComputeClass", "ClusterRole", "ClusterRoleBinding", "APIService")


class ClusterMember(Component):
    def __init__(self, name: str, opts: pulumi.ResourceOptions | None, cluster: GkeCluster) -> None:
        super().__init__(name, opts, cluster.project)
        self.cluster = cluster
        self._kubernetes_provider = provider_in(opts, "kubernetes") or cluster.kubernetes_provider

    def kubernetes(
        self,
        kind: str,
        name: str,
        body: Inputs,
        *,
        annotations: Inputs | None = None,
        metadata: Inputs | None = None,
        depends_on: Sequence[pulumi.Resource] = (),
        **options: Any,
    ) -> Child:
        """`kind` is as in `apps/v1:Deployment`. The object is called `name` too, unless `metadata` says otherwise."""
        api_version, _, short_kind = kind.partition(":")
        namespace = None if short_kind in _CLUSTER_WIDE else self.cluster.namespace
        manifest = {
            "apiVersion": api_version.removeprefix("core/"),
            "kind": short_kind.removesuffix("Patch"),
            "metadata": {
                "name": name,
                "namespace": namespace,
                "annotations": annotations or None,
                **(metadata or {}),
            },
            **body,
        }
        options.setdefault("delete_before_replace", True)
        opts = pulumi.ResourceOptions(
            parent=self,
            provider=self._kubernetes_provider,
            depends_on=[*self.cluster.ready, *depends_on],
            **options,
        )
        return Child(f"kubernetes:{kind}", name, manifest, opts)

    def on_system_pool(self, pod_spec: dict[str, Any]) -> dict[str, Any]:
        """An existing cluster has no pool of ours for this, so any untainted node will do."""
        system = self.cluster.session.plan.pools.get(self.cluster.plan.system_pool_key)
        return {**pod_spec, "nodeSelector": system.own_labels} if system else pod_spec

    def config_map(
        self, name: str, files: Mapping[str, str], first_labels: Mapping[str, str] | None = None
    ) -> tuple[str, Child]:
        """Its name follows its content, so the pods that mount it restart exactly when that changes."""
        full_name = f"{name}-{short_digest(json.dumps(files, sort_keys=True))}"
        return full_name, self.kubernetes(
            "core/v1:ConfigMap",
            name,
            {"immutable": True, "data": dict(files)},
            metadata={"name": full_name, "labels": first_labels},
            ignore_changes=["metadata.labels"] if first_labels else None,
            delete_before_replace=False,
        )

    def secret(self, name: str, values: Mapping[str, pulumi.Output[str]]) -> Child:
        return self.kubernetes(
            "core/v1:Secret",
            name,
            {"immutable": True, "stringData": pulumi.Output.secret(dict(values))},
            additional_secret_outputs=["data", "stringData"],
            replace_on_changes=["stringData"],
        )


def restart_on_rotation(secret: Child) -> dict[str, pulumi.Output[Any]]:
    """Pod annotations. A rotated Secret is a new object, and its uid gives nothing away, as a hash would."""
    uid = secret.output("metadata").apply(lambda metadata: metadata.get("uid", pulumi.UNKNOWN))
    # As a plain future it carries no dependency, which would have the engine delete the pods' owner with the Secret.
    return {f"gke-ai/{secret.pulumi_resource_name}": pulumi.Output.from_input(uid.future(with_unknowns=True))}


def waiting(minutes: float, pool: Pool | None = None, annotations: Mapping[str, str] | None = None) -> dict[str, Any]:
    """Options that make Pulumi wait a little longer than Kubernetes does, so that the error is Kubernetes' own."""
    if pool and pool.mode == "flex-start":
        # The request for nodes can queue for days.
        return {"annotations": {**NO_WAIT_FOR_PODS, **(annotations or {})}}
    limit = f"{round(minutes) + 5}m"
    return {"annotations": annotations, "custom_timeouts": pulumi.CustomTimeouts(create=limit, update=limit)}
