"""The pinned schemas: how they are downloaded, and that the API server applies them."""

import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.rig import crds
from tests.rig.loopback import free_port
from tests.rig.resources import Refused

FILES = {"one.yaml": b"kind: One\n", "two.yaml": b"kind: Two\n"}
PINS = [crds.Pin("owner/repo", "abc", f"crd/{name}", hashlib.sha256(text).hexdigest()) for name, text in FILES.items()]


class _Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("GKE_AI_CRDS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "crds"


@pytest.fixture
def upstream(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=tmp_path / "upstream")) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.folder = tmp_path / "upstream/owner/repo/abc/crd"
        server.folder.mkdir(parents=True)
        for name, text in FILES.items():
            (server.folder / name).write_bytes(text)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_what_is_missing_or_damaged_is_downloaded(cache, upstream):
    assert crds.find(cache, PINS) is None
    assert crds.install(cache, PINS, upstream.url) == 0
    assert crds.find(cache, PINS) == cache

    (cache / "two.yaml").write_text("cut short")
    (cache / "no-longer-pinned.yaml").write_text("kind: Old")
    upstream.asked.clear()
    assert crds.find(cache, PINS) is None
    assert crds.install(cache, PINS, upstream.url) == 0
    assert upstream.asked == ["/owner/repo/abc/crd/two.yaml"]
    assert {file.name: file.read_bytes() for file in cache.iterdir()} == FILES


def test_a_file_with_another_checksum_is_refused(cache, upstream, capsys):
    (upstream.folder / "two.yaml").write_text("kind: Changed\n")
    assert crds.install(cache, PINS, upstream.url) == 1
    assert "two.yaml does not have the pinned SHA-256" in capsys.readouterr().err
    assert not (cache / "two.yaml").exists()


def test_a_pin_to_a_missing_file_is_an_error(cache, upstream, capsys):
    (upstream.folder / "one.yaml").unlink()
    assert crds.install(cache, PINS, upstream.url) == 1
    assert "one.yaml does not exist" in capsys.readouterr().err


def test_being_offline_is_reported_and_is_no_error(cache, capsys):
    assert crds.install(cache, PINS, f"http://127.0.0.1:{free_port()}") == 0
    assert "Could not download" in capsys.readouterr().err
    assert crds.find(cache, PINS) is None


def test_a_given_folder_is_used_and_nothing_is_downloaded(cache, upstream, monkeypatch):
    monkeypatch.setenv("GKE_AI_CRDS", str(upstream.folder))
    assert crds.install(cache, PINS, upstream.url) == 0
    assert (crds.find(cache, PINS), upstream.asked) == (upstream.folder, [])


def test_the_cache_never_creates_the_rigs_folder(cache, upstream):
    assert crds.install(cache / "crds", PINS, upstream.url) == 0
    assert not cache.exists()


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_missing_schemas_are_a_skip_and_in_ci_a_failure(cache, monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=r"-m tests\.rig\.crds") as stopped:
        crds.require(cache, PINS)
    assert stopped.type is outcome


@pytest.mark.rig
@pytest.mark.parametrize("pin", crds.PINS, ids=lambda pin: pin.name)
def test_the_api_server_refuses_a_field_that_the_schema_lacks(rig, pin):
    spec = yaml.load((crds.require() / pin.name).read_text(), yaml.CSafeLoader)["spec"]
    version = next(version["name"] for version in spec["versions"] if version["storage"])
    manifest = {
        "apiVersion": f"{spec['group']}/{version}",
        "kind": spec["names"]["kind"],
        "metadata": {"name": "planted"},
        "spec": {"misspelt": True},
    }
    with pytest.raises(Refused, match="misspelt"):
        rig.control_plane.apply(manifest)
