"""Where a run's results go."""

from __future__ import annotations

import pulumi
import pulumi_gcp as gcp

from gke_ai.planning.training.runs import Run
from gke_ai.resources.component import Component
from gke_ai.resources.identity.buckets import use_bucket


def results_bucket(
    owner: Component, run: Run, given: pulumi.Input[str] | None, storage_api: pulumi.Resource, *, delete_results: bool
) -> tuple[gcp.storage.Bucket | None, pulumi.Input[str]]:
    """Create a run's bucket, as `use_bucket` does. It outlives the stack, whose next life takes it up again.

    It has no labels, since an import reads none back and must find the bucket as it is declared.
    """
    return use_bucket(
        owner,
        run.bucket,
        given,
        force_destroy=delete_results,
        retain_on_delete=not delete_results,
        import_=run.bucket.name if run.bucket_exists else None,
        depends_on=[storage_api],
    )
