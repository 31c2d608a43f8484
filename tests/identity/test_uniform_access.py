"""Google honours a grant to a Kubernetes service account only on a bucket with uniform bucket-level access."""

import pytest

from tests.stack import IMAGE, V5E, holds, jetstream, refusal, vllm

EXISTS = {"bucket_locations": {"ours": "us-central1"}, "fine_grained_buckets": frozenset(["ours"])}
READER = {"bucket_roles": {"ours": ["roles/storage.objectViewer"]}}
JOB = {"pool": "tpu", "image": IMAGE, "max_hours": 1, "bucket": "ours"}


@pytest.mark.parametrize(
    ("path", "sections"),
    [
        ("models.gemma.bucket", vllm(bucket="ours")),
        ("models.gemma.checkpoint", jetstream(checkpoint="gs://ours/gemma/0/items")),
        ("training_jobs.run.bucket", {"tpu_pools": {"tpu": V5E}, "training_jobs": {"run": JOB}}),
        ("identities.reader.bucket_roles.ours", {"identities": {"reader": READER}}),
    ],
)
def test_a_bucket_without_it_is_refused_with_the_command(path, sections):
    message = refusal(path, exists=EXISTS, **sections)
    assert "gcloud storage buckets update gs://ours --uniform-bucket-level-access" in message


def test_a_google_account_does_not_need_it():
    vm = {"accelerator_type": "v6e-1", "zone": "us-central1-b", "max_hours": 1, "bucket": "ours"}
    linked = {**READER, "google_account": "data-reader"}
    report = holds(exists=EXISTS, tpu_vms={"lab": vm}, identities={"reader": linked})
    assert [grant.inputs["bucket"] for grant in report.all("BucketIAMMember")] == ["ours", "ours"]
