"""A stand-in for pulumi-resource-kubernetes that writes to the real API server and waits for pods."""

import uuid
from collections import defaultdict

from tests.rig import kubernetes_writes
from tests.rig.provider import NotReady, StandIn
from tests.rig.resources import UNKNOWN, Refused

# From forceNewProperties in pulumi-kubernetes, for the kinds that we use.
FORCE_NEW = {
    "ClusterRoleBinding": ["roleRef"],
    "ConfigMap": ["data", "binaryData"],
    "Deployment": ["spec.selector"],
    "Job": ["spec.completions", "spec.parallelism", "spec.selector", "spec.template"],
    "RoleBinding": ["roleRef"],
    "Secret": ["type", "data", "stringData"],
    "Service": ["spec.clusterIP"],
}


def annotated(resource, name):
    return resource.get("metadata.annotations", {}).get(f"pulumi.com/{name}") == "true"


class KubernetesProvider(StandIn):
    version = "4.34.2"

    def __init__(self, journal, control_plane):
        super().__init__(journal)
        self.control_plane = control_plane
        self._uids = defaultdict(lambda: str(uuid.uuid4()))
        self.patience = 60  # Seconds for a workload to come up.
        self.placements = {}  # URN -> the labels of each pod's node, for workloads that were waited for

    def identify(self, resource):
        return "/".join([resource.kind, resource.get("metadata.namespace", ""), resource.name])

    def problems(self, resource):
        token = f"kubernetes:{resource.get('apiVersion')}:{resource.get('kind')}".replace(":v1:", ":core/v1:")
        if token != resource.type.removesuffix("Patch"):
            yield f"its apiVersion and kind make it a {token}"
        if not resource.name:
            yield "it has no metadata.name"

    def computed(self, resource):
        return {"metadata": {"uid": self._uids[self.identify(resource)]}}

    def replaces(self, old, new):
        paths = ["metadata.name", "metadata.namespace"]
        if self.config.get(f"enable{new.kind}Mutable") not in (True, "true"):
            paths += FORCE_NEW.get(new.kind, [])
        changed = {path.split(".")[0] for path in paths if old.get(path) != new.get(path)}
        retries = self.control_plane and new.kind == "Job" and annotated(new, "replaceUnready")
        if retries and not self.control_plane.has_condition(old.inputs, "Complete"):
            changed.add("metadata")
        return sorted(changed)

    def replaces_provider(self, old, new):
        key = "clusterIdentifier" if "clusterIdentifier" in old.keys() & new.keys() else "kubeconfig"
        return [key] if old.get(key) != new.get(key) else []

    def deletes_first(self, old, new):
        return self.identify(old) == self.identify(new)

    def preview(self, resource):
        if self.control_plane and UNKNOWN not in str(resource.inputs) and not resource.kind.endswith("Patch"):
            self._send(resource, dry_run=True)

    def put(self, resource):
        broken = self.breaks(resource)
        awaited = resource.kind in ("Deployment", "Job") and not annotated(resource, "skipAwait")
        if broken and not (awaited and self.control_plane):
            raise Refused("injected failure")
        if not self.control_plane:
            return
        self._send(resource, dry_run=False)
        if awaited:
            try:
                self.placements[resource.urn] = self.control_plane.run(resource.inputs, self.patience, broken)
            except (TimeoutError, Refused) as error:
                raise NotReady(error) from error

    def _send(self, resource, dry_run):
        plane, manifest, force = self.control_plane, resource.inputs, annotated(resource, "patchForce")
        if not plane.serves(manifest):
            return
        if resource.kind.endswith("Patch"):
            kubernetes_writes.apply(plane.api, manifest, force=force)
        elif resource.is_update:
            kubernetes_writes.update(plane.api, manifest, force=force, ignored=resource.ignored, dry_run=dry_run)
        else:
            kubernetes_writes.create(plane.api, manifest, dry_run=dry_run)
        if not dry_run:
            plane.track(manifest)

    def remove(self, resource):
        self._uids.pop(self.identify(resource), None)
        if self.control_plane and not resource.kind.endswith("Patch"):
            self.control_plane.delete(resource.inputs)
        return True
