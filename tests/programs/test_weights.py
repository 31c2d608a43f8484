"""Runs the download, with the real huggingface_hub, against a loopback server that speaks its protocol."""

import hashlib
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from gke_ai.programs import weights

pytestmark = pytest.mark.chat

TOKEN = "hf_secretsecretsecret"
FIRST, SECOND = "a" * 40, "b" * 40
SHARD = "model-00001-of-00001.safetensors"
NEEDED = {
    "config.json": b"{}",
    "chat_template.jinja": b"{{ messages }}",
    "tokenizer.model": b"pieces",
    SHARD: random.Random(0).randbytes(1000),
}
UNNEEDED = ["README.md", "gemma.gguf", "pytorch_model.bin", "consolidated.safetensors", "onnx/config.json"]


class Hub(BaseHTTPRequestHandler):
    """Like Hugging Face, it lists a gated repository to anyone and sends large files from another host."""

    def do_GET(self):
        hub = self.server
        hub.asked.append((self.command, self.path, self.headers["Authorization"]))
        match self.path.split("/")[1:]:
            case ["api", "models", "google", "gemma", "revision", revision]:
                self.describe(hub.main if revision == "main" else revision)
            case ["google", "gemma", "resolve", commit, name]:
                self.resolve(commit, name)
            case ["cdn", commit, name]:
                self.send_file(hub.commits[commit][name])
            case _:
                self.answer(404, {"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_GET

    def describe(self, commit):
        if commit not in self.server.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        siblings = [{"rfilename": name} for name in self.server.commits[commit]]
        return self.answer(200, {}, json.dumps({"id": "google/gemma", "sha": commit, "siblings": siblings}).encode())

    def resolve(self, commit, name):
        content = self.server.commits[commit][name]
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer(401, {"X-Error-Code": "GatedRepo"})
        elif name == SHARD:
            headers = {
                "Location": f"http://localhost:{self.server.server_port}/cdn/{commit}/{name}",
                "X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"',
                "X-Linked-Size": len(content),
            }
            self.answer(302, headers)
        else:
            blob_id = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
            self.answer(200, {"ETag": f'"{blob_id}"'}, content)

    def send_file(self, content):
        fault = self.server.faults.pop(0) if self.server.faults else None
        start, last = map(int, self.headers.get("Range", f"bytes=0-{len(content)}").removeprefix("bytes=").split("-"))
        self.server.starts.append(start)
        rest = content[start : last + 1]
        body = {"cut": rest[:300], "corrupt": rest[::-1]}.get(fault, rest)
        self.answer(
            503 if fault == "busy" else 206 if "Range" in self.headers else 200, {"Content-Length": len(rest)}, body
        )

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "bucket/gemma"


@pytest.fixture(autouse=True)
def hub(monkeypatch, folder):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.commits = {FIRST: NEEDED | dict.fromkeys(UNNEEDED, b"x")}
        server.main, server.asked, server.faults, server.starts = FIRST, [], [], []
        # huggingface_hub reads HF_ENDPOINT into these when it is imported.
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(weights, "PAUSE_SECONDS", 0)
        monkeypatch.setattr(weights, "CHUNK_BYTES", 100)
        monkeypatch.setenv("MODEL_REPOSITORY", "google/gemma")
        monkeypatch.setenv("MODEL_REVISION", "main")
        monkeypatch.setenv("WEIGHTS_DIR", str(folder))
        monkeypatch.setenv("HF_TOKEN", f"{TOKEN}\n")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if not file.name.startswith(".")}


def fail_on_the_shard(hub):
    hub.faults = ["corrupt"] * weights.ATTEMPTS
    with pytest.raises(OSError, match="does not match its hash"):
        weights.main()


def test_it_copies_what_vllm_needs_and_records_the_commit(folder):
    assert weights.main() == 0
    assert contents(folder) == NEEDED
    assert (folder / weights.MARKER).read_text().strip() == FIRST


def test_a_file_too_large_for_one_reply_comes_in_ranges(hub, folder, monkeypatch):
    monkeypatch.setattr(weights, "MAX_REPLY_BYTES", 250)
    assert weights.main() == 0
    assert contents(folder) == NEEDED
    assert {250, 500} <= set(hub.starts)


def test_a_finished_folder_needs_no_request(hub):
    weights.main()
    hub.asked.clear()
    assert weights.main() == 0
    assert not hub.asked


def test_a_broken_connection_resumes_where_it_stopped(hub, folder):
    hub.faults = ["cut", "cut"]
    assert weights.main() == 0
    assert hub.starts == [0, 300, 600]
    assert contents(folder) == NEEDED


@pytest.mark.parametrize("fault", ["busy", "corrupt"])
def test_a_bad_answer_is_retried(hub, folder, fault):
    hub.faults = [fault]
    assert weights.main() == 0
    assert hub.starts == [0, 0]
    assert contents(folder) == NEEDED


def test_a_corrupt_file_never_looks_finished(hub, folder):
    fail_on_the_shard(hub)
    assert (folder / SHARD).stat().st_size < len(NEEDED[SHARD])
    assert not (folder / weights.MARKER).exists()


def test_a_second_attempt_fetches_only_what_is_missing_and_from_the_same_commit(hub, folder):
    fail_on_the_shard(hub)
    hub.commits[SECOND], hub.main = NEEDED | {SHARD: bytes(1000)}, SECOND
    hub.asked.clear()
    assert weights.main() == 0
    assert contents(folder) == NEEDED
    fetched = [path for method, path, _ in hub.asked if method == "GET" and "/resolve/" in path]
    assert fetched == [f"/google/gemma/resolve/{FIRST}/{SHARD}"]


def test_a_folder_that_holds_another_model_is_refused(folder, monkeypatch, capsys):
    weights.main()
    monkeypatch.setenv("MODEL_REPOSITORY", "google/other")
    assert weights.main() == weights.PERMANENT_FAILURE
    assert "holds google/gemma at main" in capsys.readouterr().err
    assert contents(folder) == NEEDED


def test_the_token_goes_to_the_hub_alone(hub, folder, capsys):
    hub.faults = ["busy", "cut"]
    weights.main()
    assert {token for _, path, token in hub.asked if path.startswith("/cdn/")} == {None}
    assert TOKEN not in "".join(capsys.readouterr()) + (folder / weights.SOURCE).read_text()


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("HF_TOKEN", "", "Accept its licence at https://huggingface.co/google/gemma, and set hf_token."),
        ("HF_TOKEN", f"{TOKEN}-revoked", "check that hf_token is current"),
        ("HF_TOKEN", f"{TOKEN}\n{TOKEN}", "Copy it again"),
        ("MODEL_REPOSITORY", "google/gamma", "gated, private or missing"),
        ("MODEL_REVISION", "v9", "no such revision"),
    ],
)
def test_what_the_user_must_fix_is_said_plainly(folder, monkeypatch, capsys, variable, value, advice):
    monkeypatch.setenv(variable, value)
    assert weights.main() == weights.PERMANENT_FAILURE
    output = "".join(capsys.readouterr())
    assert advice in output
    assert "Trying again" not in output
    assert TOKEN not in output
    assert not (folder / weights.MARKER).exists()


def test_a_repository_without_safetensors_is_refused(hub, capsys):
    del hub.commits[FIRST][SHARD]
    assert weights.main() == weights.PERMANENT_FAILURE
    assert "safetensors" in capsys.readouterr().err
