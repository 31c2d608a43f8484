"""The requests with which pulumi-kubernetes 4.29 and later write an object, from its provider/pkg/await/await.go.

It creates with POST and updates by server-side apply, under two field managers. Only a real update hands the first
one's fields to the second, so the preview of an object's first update keeps every field that the edit removed.
Validation is stricter here than there, so that a misspelt field fails.
"""

import copy

from tests.rig.resources import dig

CREATOR, APPLIER = "pulumi-kubernetes", "pulumi-kubernetes-rig"


def create(api, manifest, *, dry_run):
    """A dry run cannot say whether a missing namespace or a taken name will be so by the time it matters."""
    collection = api.path(manifest).rpartition("/")[0]
    api.request("POST", collection, manifest, allow=[404, 409] * dry_run, **_options(CREATOR, dry_run))


def apply(api, manifest, *, force, dry_run=False):
    options = _options(APPLIER, dry_run)
    api.request("PATCH", api.path(manifest), manifest, "application/apply-patch+yaml", force=force, **options)


def update(api, manifest, *, force, ignored, dry_run):
    path = api.path(manifest)
    live = api.request("GET", path)
    managers = live["metadata"].get("managedFields", [])
    created = [index for index, entry in enumerate(managers) if entry["manager"] == CREATOR]
    if created and not dry_run:
        for index in created:
            managers[index] |= {"manager": APPLIER, "operation": "Apply"}
        patch = [{"op": "replace", "path": "/metadata/managedFields", "value": managers}]
        live = api.request("PATCH", path, patch, "application/json-patch+json")
    force = force or not managers or (dry_run and bool(created))
    apply(api, _with_ignored_fields_as_they_are(manifest, live, ignored), force=force, dry_run=dry_run)


def _with_ignored_fields_as_they_are(manifest, live, ignored):
    manifest = copy.deepcopy(manifest)
    for path in ignored:
        parent, _, key = path.rpartition(".")
        field = ".".join(f"f:{part}" for part in path.split("."))
        managers = live["metadata"].get("managedFields", [])
        owners = {entry["manager"] for entry in managers if dig(entry["fieldsV1"], field) is not None}
        if owners and APPLIER not in owners:
            dig(manifest, parent, {}).pop(key, None)
        elif (value := dig(live, path)) is not None:
            dig(manifest, parent, {})[key] = value
    return manifest


def _options(manager, dry_run):
    return {"fieldManager": manager, "fieldValidation": "Strict", "dryRun": "All" if dry_run else None}
