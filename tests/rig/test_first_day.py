"""What a new user does next: a wrong key, and the first edit of objects that have only been created."""

import pytest

from tests.rig.engine import SECRETS
from tests.rig.stack_files import ready

pytestmark = pytest.mark.rig

FROM_A_SECRET = {"name": "users-secret", "key": "token"}
CONFIG = {
    "gke-ai:cluster": {"zone": "us-central1-a"},
    "gke-ai:tpu_pools": {
        "tpu": {"generation": "v5e", "topology": "2x4"},
        "slice": {"generation": "v5e", "topology": "4x4"},
    },
    "gke-ai:gpu_pools": {"l4": {"gpu": "l4", "nodes": 6}},
    "gke-ai:workloads": {
        "plain": {"pool": "l4", "image": "example/app", "env": {"TOKEN": "x"}, "port": 8080, "replicas": 2},
        "secret": {"pool": "l4", "image": "example/app", "secret_env": {"TOKEN": FROM_A_SECRET}},
    },
    "gke-ai:models": {
        "first": {"model": "gemma-7b-it", "pool": "tpu"},
        "later": {"model": "gemma-3-1b-it", "pool": "l4", "replicas": 3},
    },
}
EDITS = {
    "engine": {"models.first.model": "gemma-3-12b-it"},
    "one replica": {"models.later.replicas": 1},
    "env to secret_env": {"workloads.plain.env": None, "workloads.plain.secret_env": {"TOKEN": FROM_A_SECRET}},
    "secret_env to env": {"workloads.secret.secret_env": None, "workloads.secret.env": {"TOKEN": "x"}},
    "port": {"workloads.plain.port": 9090},
    "to a slice": {"workloads.plain.pool": "slice", "workloads.plain.replicas": None},
}


@pytest.fixture(scope="class")
def created(rig):
    with rig.cloud() as cloud:
        stack, _ = ready(cloud, "first-day", CONFIG)
        stack.up()
        yield stack, stack.file.read_text()


class TestTheFirstEdit:
    @pytest.fixture
    def stack(self, created):
        stack, as_deployed = created
        stack.file.write_text(as_deployed)
        return stack

    @pytest.mark.parametrize("name", EDITS)
    def test_passes_the_preview(self, stack, name):
        for path, value in EDITS[name].items():
            stack.change(path, value)
        assert "Deployment: (update)" in stack.preview().output

    def test_keeps_the_replicas_when_it_hands_them_to_an_autoscaler(self, stack):
        """Last, as it updates the stack."""
        stack.change("models.later.replicas", {"min": 1, "max": 3})
        stack.change("models.later.extra_flags", {"seed": 1})
        stack.up()
        [model] = [each for each in stack.cloud.resources() if str(each) == "Deployment later"]
        assert stack.cloud.control_plane.get(model.inputs)["spec"]["replicas"] == 3


def test_a_job_that_the_user_must_fix_stops_up_with_the_pods_message(rig):
    with rig.cloud() as cloud:
        stack, _ = ready(cloud, "dev")
        cloud.kubernetes.patience = 20
        cloud.kubernetes.breaks = lambda resource: resource.kind == "Job"
        errors = stack.up(check=False).errors
        assert "[BackoffLimitExceeded]" in errors and "[Error] injected failure" in errors
        assert stack.leaks([SECRETS["kaggle_json"]]) == []
