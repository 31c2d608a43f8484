"""The pod runner itself, on small shell commands. If these rules did not bite, the stacks' runs would prove little."""

import itertools
import time

import pytest

from tests.e2e.images import environment
from tests.e2e.runner import config
from tests.e2e.runner.image import repository
from tests.e2e.runner.kubelet import Kubelet
from tests.e2e.runner.services import is_ready
from tests.rig.loopback import wait_until
from tests.rig.resources import dig

pytestmark = pytest.mark.e2e

CORE = "/api/v1/namespaces/default"
USER = {"runAsUser": 1000, "runAsGroup": 1000}
NAMES = (f"pod-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def kubelet(rig):
    api, bucket = rig.control_plane.api, rig.folder()
    (bucket / "inner").mkdir()
    (bucket / "inner" / "file").write_text("stored")
    images = {"python": environment("gradio", entrypoint=["sh", "-c"])}
    wait_until(lambda: api.request("GET", f"{CORE}/serviceaccounts/default", allow=[404]), lambda: "no account")
    api.request("POST", f"{CORE}/secrets", {"metadata": {"name": "login"}, "stringData": {"key": "hidden"}})
    with Kubelet(api, rig.folder(), images, {"weights": bucket}.get) as kubelet:
        yield kubelet
    api.request("DELETE", f"{CORE}/pods", gracePeriodSeconds=0)


def start(kubelet, script, volume=None, spec=None, **container):
    """A pod that runs a shell script, with the volume at /volume."""
    name = next(NAMES)
    container = {"name": "main", "image": "python:3", "args": [script], **container}
    container["terminationMessagePolicy"] = "FallbackToLogsOnError"
    spec = {"nodeName": "node", "restartPolicy": "Never", "containers": [container], **(spec or {})}
    if volume:
        spec["volumes"] = [{"name": "volume", **volume}]
        for each in (*spec.get("initContainers", []), container):
            each["volumeMounts"] = [{"name": "volume", "mountPath": "/volume"}]
    metadata = {"name": name, "labels": {"app": name}, "annotations": {"gke-gcsfuse/volumes": "true"}}
    created = kubelet.api.request("POST", f"{CORE}/pods", {"metadata": metadata, "spec": spec})
    return wait_until(lambda: kubelet.pods.get(created["metadata"]["uid"]), lambda: f"{name} did not start")


def reported(pod, wanted):
    """Wait until `wanted` finds something in what the API server says of the pod's container."""

    def container():
        return dig(pod.node.api.request("GET", f"{CORE}/pods/{pod.name}"), "status.containerStatuses", [{}])[0]

    return wait_until(lambda: wanted(container()), lambda: f"{container()} {pod.containers[0].log}")


def output(pod):
    reported(pod, lambda status: dig(status, "state.terminated"))
    return pod.containers[0].log.strip()


def bucket(options, **more):
    attributes = {"bucketName": "weights", "mountOptions": options}
    return {"csi": {"driver": "gcsfuse.csi.storage.gke.io", "volumeAttributes": attributes, **more}}


@pytest.mark.parametrize(
    ("text", "expanded"),
    [("$(A)-$(A)", "1-1"), ("$$(A)", "$(A)"), ("$$$(A)", "$1"), ("$(B) $A $(A", "$(B) $A $(A"), ("$$$$", "$$")],
)
def test_variables_expand_as_in_kubernetes(text, expanded):
    assert config.expand(text, {"A": "1"}) == expanded


@pytest.mark.parametrize("suffix", ["", ":v1", "@sha256:00ff", ":v1@sha256:00ff"])
def test_an_image_goes_by_its_repository(suffix):
    assert repository(f"registry.test:5000/team/image{suffix}") == "registry.test:5000/team/image"


def test_an_init_container_runs_first_and_a_failure_is_reported_with_its_log(kubelet):
    init = {"name": "init", "image": "python", "args": ["sleep 1; echo prepared > /volume/file"]}
    env = [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "login", "key": "key"}}}]
    script = "cat /volume/file; echo '$(KEY)' $KEY; exit 3"
    pod = start(kubelet, script, {"emptyDir": {}}, {"initContainers": [init]}, env=env)
    ended = reported(pod, lambda status: dig(status, "state.terminated"))
    assert (ended["exitCode"], ended["message"]) == (3, "prepared\nhidden hidden\n")
    wait_until(lambda: dig(kubelet.api.request("GET", f"{CORE}/pods/{pod.name}"), "status.phase") == "Failed", str)


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ({}, "0 capable /file /tmp/file"),
        ({"capabilities": {"drop": ["ALL"]}}, "0 /file /tmp/file"),
        (USER, "1000 /tmp/file"),
        (USER | {"readOnlyRootFilesystem": True}, "1000"),
    ],
)
def test_the_security_context_decides_the_user_and_what_it_may_write(kubelet, context, expected):
    script = "id -u; grep -q 'CapEff:.0*$' /proc/self/status || echo capable; "
    script += "for file in /file /tmp/file /usr/file; do touch $file 2>/dev/null && echo $file; done"
    assert output(start(kubelet, script, securityContext=context)).split() == expected.split()


@pytest.mark.parametrize(
    ("mode", "context", "expected"),
    [(0o400, {}, "hidden"), (0o400, USER, "denied"), (0o444, USER, "hidden"), (0o400, USER | {"fsGroup": 5}, "hidden")],
)
def test_a_secrets_mode_decides_who_reads_it(kubelet, mode, context, expected):
    volume = {"secret": {"secretName": "login", "defaultMode": mode}}
    assert output(start(kubelet, "cat /volume/key", volume, {"securityContext": context})).endswith(expected)


@pytest.mark.parametrize(
    ("volume", "expected"),
    [
        (bucket("only-dir=inner,uid=1000"), "stored written"),
        (bucket("only-dir=inner"), "stored"),
        (bucket("only-dir=inner,uid=1000", readOnly=True), "stored"),
    ],
)
def test_only_its_owner_writes_to_a_bucket_and_nobody_to_a_read_only_one(kubelet, volume, expected):
    script = "cat /volume/file; touch /volume/new 2>/dev/null && echo ' written'"
    assert output(start(kubelet, script, volume, securityContext=USER)) == expected


@pytest.mark.parametrize(
    ("container", "reason"),
    [
        ({"image": "unknown"}, "ErrImagePull"),
        ({"securityContext": {"runAsNonRoot": True}}, "CreateContainerConfigError"),
    ],
)
def test_a_container_that_cannot_start_says_why(kubelet, container, reason):
    pod = start(kubelet, "true", **container)
    assert (
        reported(pod, lambda status: dig(status, "state.waiting.message") and status)["state"]["waiting"]["reason"]
        == reason
    )


def test_a_pod_has_routes_to_the_cluster_and_the_stand_ins_alone(kubelet):
    routes = output(start(kubelet, "cat /proc/net/route")).splitlines()[1:]
    destinations = {".".join(map(str, bytes.fromhex(route.split()[1])[::-1])) for route in routes}
    assert destinations == {"10.96.0.0", "10.244.0.0", "198.51.100.0"}


def test_a_service_leads_to_a_pod_only_once_its_probe_passes(kubelet):
    probe = {"httpGet": {"path": "/ready", "port": "web"}, "periodSeconds": 1, "timeoutSeconds": 30}
    ports = [{"name": "web", "containerPort": 8000}]
    server = start(kubelet, "cd /volume; python -m http.server", {"emptyDir": {}}, readinessProbe=probe, ports=ports)
    service = {"selector": {"app": server.name}, "ports": [{"port": 80, "targetPort": "web"}]}
    kubelet.api.request("POST", f"{CORE}/services", {"metadata": {"name": "web"}, "spec": service})
    fetch = "python -c \"import urllib.request as u; print(u.urlopen('http://web.default.svc/ready').read().decode())\""

    wait_until(lambda: "404" in server.containers[0].log, lambda: server.containers[0].log)
    assert "Connection refused" in output(start(kubelet, fetch))
    (server.folder / "volumes" / "volume" / "ready").write_text("served")
    wait_until(lambda: is_ready(kubelet.api.request("GET", f"{CORE}/pods/{server.name}")), str)
    assert output(start(kubelet, fetch)) == "served"


def test_a_failed_liveness_probe_restarts_the_container(kubelet):
    probe = {"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 2}
    spec = {"restartPolicy": "Always", "terminationGracePeriodSeconds": 1}
    pod = start(kubelet, "exec sleep 600", spec=spec, livenessProbe=probe)
    assert (
        reported(pod, lambda status: status.get("restartCount") and status)["lastState"]["terminated"]["exitCode"]
        == 137
    )


def test_deletion_runs_the_hook_then_sends_sigterm_then_kills(kubelet):
    script = "trap 'cat /volume/file; echo signalled' TERM; echo started; while :; do sleep 0.1; done"
    hook = {"preStop": {"exec": {"command": ["sh", "-c", "echo hooked > /volume/file"]}}}
    pod = start(kubelet, script, {"emptyDir": {}}, {"terminationGracePeriodSeconds": 4}, lifecycle=hook)
    [container], path = pod.containers, f"{CORE}/pods/{pod.name}"
    wait_until(lambda: container.log, str)
    deleted = time.monotonic()
    kubelet.api.request("DELETE", path)
    wait_until(lambda: not kubelet.api.request("GET", path, allow=[404]), lambda: "the pod is still there")
    assert time.monotonic() - deleted >= 4
    assert container.log.split() == ["started", "hooked", "signalled"]
    assert container.status["state"]["terminated"]["exitCode"] == 137
