"""Runs the conversion against a loopback Kaggle, a bucket in memory, and stand-ins for MaxText and Orbax."""

import base64
import importlib
import io
import json
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

PREFIX = "jetstream/gemma-7b-it/"
MARKER = PREFIX + "commit_success.txt"
FINISHED = {PREFIX + "weights.json", PREFIX + "d/chunk", MARKER}
KEY = "kaggle-secret-key"
LAYERS = [[1.0, 2.0], [3.0, 4.0]]

STAND_INS = {
    "MaxText/convert_gemma_chkpt.py": """
import os, shutil, sys
flags = dict(argument.split("=") for argument in sys.argv[1:])
assert flags["--model_size"] == "7b" and os.environ["JAX_PLATFORMS"] == "cpu"
shutil.copytree(flags["--base_model_path"], flags["--maxtext_model_path"] + "/0/items")
""",
    "MaxText/generate_param_only_checkpoint.py": """
import json, pathlib, sys
keys = dict(argument.split("=") for argument in sys.argv[2:])
assert keys["model_name"] == "gemma-7b"
layers = json.loads(pathlib.Path(keys["load_parameters_path"], "layers.json").read_text())
unrolled = {f"layers_{index}": {"kernel": layer} for index, layer in enumerate(layers)}
decoder = unrolled if keys["force_unroll"] == "true" else {"layers": {"kernel": layers}}
out = pathlib.Path(keys["base_output_directory"], keys["run_name"], "checkpoints/0/items")
(out / "d").mkdir(parents=True)
(out / "d/chunk").write_text("chunk")
(out / "commit_success.txt").write_text("")
(out / "weights.json").write_text(json.dumps({"params": {"decoder": decoder}}))
""",
    "orbax/checkpoint.py": """
import json, numpy, pathlib
class PyTreeCheckpointer:
    def restore(self, path):
        hook = lambda tree: {k: numpy.array(v) if isinstance(v, list) else v for k, v in tree.items()}
        return json.loads(pathlib.Path(path, "weights.json").read_text(), object_hook=hook)
""",
}


def archive(layers=LAYERS, name="7b-it/layers.json"):
    content = json.dumps(layers).encode()
    member = tarfile.TarInfo(name)
    member.size = len(content)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class Kaggle(BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn, and then repeats the last."""

    def do_GET(self):
        answers, asked = self.server.answers, self.server.asked
        asked.append((self.path, self.headers["Authorization"]))
        answer = answers[min(len(asked), len(answers)) - 1]
        status, body = (answer, b"") if isinstance(answer, int) else (200, answer)
        self.send_response(status)
        self.send_header("Content-Type", "application/zip" if body.startswith(b"PK") else "application/x-gzip")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Bucket:
    """The part of google.cloud.storage's Bucket that the conversion uses."""

    def __init__(self):
        self.objects = {}
        self.denials = 0
        self.before_write = lambda name: None

    def list_blobs(self, prefix):
        if self.denials:
            self.denials -= 1
            raise PermissionError("403 storage.objects.list denied")
        names = [name for name in self.objects if name.startswith(prefix)]
        return [SimpleNamespace(name=name, size=len(self.objects[name])) for name in names]

    def delete_blobs(self, blobs, on_error):
        for blob in blobs:
            del self.objects[blob.name]

    def blob(self, name):
        def write(content):
            self.before_write(name)
            self.objects[name] = content

        def upload(file, checksum):
            with io.FileIO(file) as source:
                write(source.read())

        return SimpleNamespace(name=name, upload_from_filename=upload, upload_from_string=write)


@pytest.fixture
def kaggle():
    with HTTPServer(("127.0.0.1", 0), Kaggle) as server:
        server.answers, server.asked = [archive()], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def bucket():
    return Bucket()


@pytest.fixture
def pauses():
    return []


@pytest.fixture
def convert(tmp_path, monkeypatch, kaggle, bucket, pauses):
    for name, source in STAND_INS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    (tmp_path / "kaggle.json").write_text(json.dumps({"username": "me", "key": KEY}))
    (tmp_path / "scratch").mkdir()
    for name, value in {
        "CHECKPOINT_URL": "gs://models/jetstream/gemma-7b-it",
        "KAGGLE_HANDLE": "google/gemma/maxtext/7b-it/2",
        "KAGGLE_JSON_FILE": tmp_path / "kaggle.json",
        "KAGGLE_API_ENDPOINT": f"http://127.0.0.1:{kaggle.server_port}",
        "MAXTEXT_MODEL": "gemma-7b",
        "MAXTEXT_DIR": tmp_path,
        "MODEL_PARAMETERS": 4,
        "SCRATCH_DIR": tmp_path / "scratch",
        "PYTHONPATH": tmp_path,
    }.items():
        monkeypatch.setenv(name, str(value))

    storage = SimpleNamespace(Client=lambda project: SimpleNamespace(bucket={"models": bucket}.__getitem__))
    monkeypatch.setitem(sys.modules, "google.cloud", SimpleNamespace(storage=storage))
    program = importlib.import_module("gke_ai.programs.conversion.convert")
    monkeypatch.setattr(program, "storage", storage)
    monkeypatch.setattr(program, "time", SimpleNamespace(sleep=pauses.append))
    return program.main


def test_only_the_checkpoint_reaches_the_bucket_and_its_marker_comes_last(convert, bucket, kaggle, tmp_path):
    written = []
    bucket.before_write = written.append
    assert convert() == 0
    assert set(bucket.objects) == FINISHED
    assert written.index(MARKER) == len(written) - 1
    login = base64.b64encode(f"me:{KEY}".encode()).decode()
    assert kaggle.asked == [("/api/v1/models/google/gemma/maxtext/7b-it/2/download", f"Basic {login}")]
    assert not any((tmp_path / "scratch").iterdir())


def test_finished_work_is_neither_downloaded_nor_touched(convert, bucket, kaggle):
    served = {MARKER: b"", PREFIX + "served": b"weights"}
    bucket.objects = dict(served)
    assert convert() == 0
    assert bucket.objects == served
    assert not kaggle.asked


def test_a_checkpoint_that_another_run_finishes_meanwhile_is_kept(convert, bucket, kaggle):
    theirs = {MARKER: b"", PREFIX + "theirs": b"weights"}
    bucket.list_blobs = lambda prefix: (
        bucket.objects.update(theirs if kaggle.asked else {}) or Bucket.list_blobs(bucket, prefix)
    )
    assert convert() == 0
    assert bucket.objects == theirs


def test_a_half_finished_attempt_is_cleared_and_its_neighbours_are_not(convert, bucket):
    neighbour = "jetstream/gemma-7b-it-tuned/d/chunk"
    bucket.objects = {PREFIX + "d/stale": b"x", neighbour: b"y"}
    assert convert() == 0
    assert set(bucket.objects) == FINISHED | {neighbour}


def test_a_whole_bucket_is_never_taken_as_the_folder_to_clear(convert, bucket, monkeypatch):
    monkeypatch.setenv("CHECKPOINT_URL", "gs://models/")
    bucket.objects = {"precious": b"x"}
    assert convert() == 2
    assert bucket.objects == {"precious": b"x"}


def test_it_waits_for_iam(convert, bucket, pauses):
    bucket.denials = 33
    assert convert() == 0
    assert sum(pauses) == 8 * 60


def test_it_gives_up_on_iam_after_about_ten_minutes_without_downloading(convert, bucket, kaggle, pauses):
    bucket.denials = 1000
    with pytest.raises(PermissionError):
        convert()
    assert 9 * 60 < sum(pauses) <= 10 * 60
    assert not bucket.objects and len(kaggle.asked) == 1  # Only to check the key.


def test_a_wrong_key_is_found_before_the_wait_for_iam(convert, bucket, kaggle, pauses):
    bucket.denials, kaggle.answers = 1000, [401]
    assert (convert(), pauses) == (2, [])


def test_a_zip_file_is_explained(convert, kaggle, capfd):
    kaggle.answers = [b"PK"]
    assert convert() == 2
    assert "as a zip file" in capfd.readouterr().err


def test_an_object_lost_during_the_upload_leaves_no_marker(convert, bucket):
    bucket.before_write = lambda name: bucket.objects.clear()
    with pytest.raises(OSError, match="does not hold what was uploaded"):
        convert()
    assert MARKER not in bucket.objects


@pytest.mark.parametrize("script", [name for name in STAND_INS if name.startswith("MaxText")])
@pytest.mark.parametrize("status", [0, 1])
def test_a_step_that_makes_nothing_fails_whatever_its_exit_status(convert, bucket, tmp_path, script, status):
    (tmp_path / script).write_text(f"raise SystemExit({status})")
    with pytest.raises((subprocess.CalledProcessError, FileNotFoundError)):
        convert()
    assert not bucket.objects


@pytest.mark.parametrize(
    ("layers", "complaint"),
    [
        ([[1.0, 2.0]], "It has 2 parameters, where the model has 4"),
        ([[1.0, 2.0], [0.0, 0.0]], "layers_1/kernel is all zeros"),
        ([[1.0, float("nan")], [3.0, 4.0]], "layers_0/kernel is all zeros or not finite"),
        ([], "not unrolled"),
    ],
)
def test_wrong_weights_are_not_published(convert, bucket, kaggle, capfd, layers, complaint):
    kaggle.answers = [archive(layers)]
    with pytest.raises(subprocess.CalledProcessError):
        convert()
    assert complaint in capfd.readouterr().err
    assert not bucket.objects


def test_a_failed_cut_or_corrupt_download_is_repeated(convert, kaggle):
    whole = archive()
    kaggle.answers = [503, whole[:60], whole[:-8] + bytes(8), whole]
    assert convert() == 0
    assert len(kaggle.asked) == 4


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_by_kaggle_is_explained_at_once(convert, kaggle, capfd, status):
    kaggle.answers = [status]
    assert convert() == 2
    output = "".join(capfd.readouterr())
    assert "accepted the licence" in output
    assert KEY not in output
    assert len(kaggle.asked) == 1


@pytest.mark.parametrize("content", [KEY, json.dumps(KEY), json.dumps({"key": KEY})])
def test_a_token_in_place_of_kaggle_json_is_explained_and_not_shown(convert, tmp_path, capfd, content):
    (tmp_path / "kaggle.json").write_text(content)
    assert convert() == 2
    output = "".join(capfd.readouterr())
    assert "Create Legacy API Key" in output
    assert KEY not in output


def test_an_archive_with_another_layout_is_described(convert, kaggle, capfd):
    kaggle.answers = [archive(name="other/layers.json")]
    assert convert() == 2
    assert "has no folder 7b-it. It holds: other." in capfd.readouterr().err


def test_an_archive_cannot_write_outside_its_folder(convert, kaggle, tmp_path):
    kaggle.answers = [archive(name="../../../escaped")]
    with pytest.raises(tarfile.OutsideDestinationError):
        convert()
    assert not (tmp_path / "escaped").exists()
