"""Download Gemma from Kaggle, convert it for JetStream on the CPU, and put the result in a bucket.

This runs in the image that serves the model, so the same MaxText and Orbax write and read the checkpoint.
All the work is done on local disk. The bucket only ever gets a checkpoint that has been read back.
"""

import functools
import gzip
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import requests
from google.cloud import storage  # type: ignore[import-not-found, import-untyped, attr-defined, unused-ignore]

# Orbax loads nothing from a bucket without this object, so it is our completion marker too.
MARKER = "commit_success.txt"

# The exit status for a failure that another pod would only repeat.
PERMANENT_FAILURE = 2

PAUSE_SECONDS = 15
BUCKET_ATTEMPTS = 40  # Ten minutes: a new IAM grant can take seven or more to arrive.
DOWNLOAD_ATTEMPTS = 4

T = TypeVar("T")


class PermanentError(Exception):
    """Something that the user must fix."""


@dataclass(frozen=True)
class Settings:
    handle: str
    model: str
    parameters: int
    bucket: str
    prefix: str
    kaggle_json: Path
    kaggle_endpoint: str
    scratch: Path
    maxtext: Path

    @classmethod
    def from_environment(cls) -> "Settings":
        bucket, _, path = os.environ["CHECKPOINT_URL"].removeprefix("gs://").strip("/").partition("/")
        if not path:
            raise PermanentError("CHECKPOINT_URL must name a folder in a bucket: gs://BUCKET/FOLDER.")
        return cls(
            handle=os.environ["KAGGLE_HANDLE"],
            model=os.environ["MAXTEXT_MODEL"],
            parameters=int(os.environ["MODEL_PARAMETERS"]),
            bucket=bucket,
            prefix=f"{path}/",
            kaggle_json=Path(os.environ["KAGGLE_JSON_FILE"]),
            kaggle_endpoint=os.environ.get("KAGGLE_API_ENDPOINT", "https://www.kaggle.com"),
            scratch=Path(os.environ["SCRATCH_DIR"]),
            maxtext=Path(os.environ.get("MAXTEXT_DIR", "/maxtext")),
        )


def log(message: str) -> None:
    print(message, flush=True)


def retry(doing: str, attempts: int, action: Callable[[], T]) -> T:
    for _ in range(attempts - 1):
        try:
            return action()
        except PermanentError:
            raise
        except Exception as error:
            log(f"Could not {doing}; trying again in {PAUSE_SECONDS} s. {error}")
            time.sleep(PAUSE_SECONDS)
    return action()


class Destination:
    """The checkpoint's folder in the bucket. Every call outlasts the wait for IAM."""

    def __init__(self, settings: Settings) -> None:
        self._name = settings.bucket
        self._prefix = settings.prefix

    @functools.cached_property
    def _bucket(self) -> Any:
        # Made on first use, inside a retry, because a new pod has no credentials for its first seconds.
        return storage.Client(project=None).bucket(self._name)

    def is_readable_yet(self) -> bool:
        try:
            list(self._bucket.list_blobs(prefix=self._prefix))
        except Exception:
            return False
        return True

    def sizes(self) -> dict[str, int]:
        blobs = self._call("list", lambda: list(self._bucket.list_blobs(prefix=self._prefix)))
        return {blob.name.removeprefix(self._prefix): blob.size for blob in blobs}

    def delete(self, name: str) -> None:
        # The callback lets an object be gone already, as it is when only the reply to a deletion was lost.
        self._call("clean", lambda: self._bucket.delete_blobs([self._blob(name)], on_error=lambda _: None))

    def upload(self, name: str, file: Path) -> None:
        self._call("write to", lambda: self._blob(name).upload_from_filename(str(file), checksum="crc32c"))

    def write(self, name: str, text: str) -> None:
        self._call("write to", lambda: self._blob(name).upload_from_string(text))

    def _blob(self, name: str) -> Any:
        return self._bucket.blob(self._prefix + name)

    def _call(self, verb: str, action: Callable[[], T]) -> T:
        return retry(f"{verb} gs://{self._name}/{self._prefix}", BUCKET_ATTEMPTS, action)


def kaggle_login(file: Path) -> tuple[str, str]:
    try:
        login = json.loads(file.read_text())
        return login["username"], login["key"]
    except (ValueError, KeyError, TypeError):
        raise PermanentError(
            "kaggle_json must be a kaggle.json file, with a username and a key. "
            "Choose 'Create Legacy API Key' at https://www.kaggle.com/settings."
        ) from None


def request_archive(settings: Settings) -> requests.Response:
    """Start the download, and fail for good if Kaggle refuses the account."""
    url = f"{settings.kaggle_endpoint}/api/v1/models/{settings.handle}/download"
    response = requests.get(url, auth=kaggle_login(settings.kaggle_json), stream=True, timeout=120)
    # After a redirect the answer is the file server's, which knows nothing of the account.
    if response.status_code in (401, 403, 404) and not response.history:
        response.close()
        raise PermanentError(
            f"Kaggle refused {settings.handle} (HTTP {response.status_code}). Check that the key in "
            "kaggle_json is current, and that its account has accepted the licence at "
            "https://www.kaggle.com/models/google/gemma."
        )
    return response


def download(settings: Settings, into: Path) -> Path:
    """Unpack the archive as it arrives, and return the checkpoint in it."""
    with request_archive(settings) as response:
        if not response.ok:
            raise OSError(f"Kaggle answered HTTP {response.status_code}.")
        if response.headers.get("Content-Type") == "application/zip":
            raise PermanentError(
                f"Kaggle sent {settings.handle} as a zip file, and gke-ai reads only a tar.gz. "
                "Convert the model yourself, and give it as `checkpoint`."
            )
        with gzip.open(response.raw) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            archive.extractall(into, filter="data")
            stream.read()  # gzip compares its checksum only on reaching the end

    variation = settings.handle.split("/")[3]
    if not (into / variation).is_dir():
        found = ", ".join(sorted(path.name for path in into.iterdir()))
        raise PermanentError(f"The archive of {settings.handle} has no folder {variation}. It holds: {found}.")
    return into / variation


def run(settings: Settings, script: str | Path, *arguments: str) -> None:
    log(f"Running {script}")
    command = [sys.executable, str(script), *arguments]
    subprocess.run(command, cwd=settings.maxtext, env=os.environ | {"JAX_PLATFORMS": "cpu"}, check=True)


def build(settings: Settings, work: Path) -> Path:
    """Make the checkpoint under `work`, dropping each stage once the next exists, to spare the disk."""
    log(f"Downloading {settings.handle}")
    original = retry("download", DOWNLOAD_ATTEMPTS, lambda: download(settings, work / "kaggle"))
    run(
        settings,
        "MaxText/convert_gemma_chkpt.py",
        f"--base_model_path={original}",
        f"--maxtext_model_path={work}/scanned",
        f"--model_size={settings.model.removeprefix('gemma-')}",
    )
    shutil.rmtree(work / "kaggle")
    run(
        settings,
        "MaxText/generate_param_only_checkpoint.py",
        "MaxText/configs/base.yml",
        f"model_name={settings.model}",
        f"load_parameters_path={work}/scanned/0/items",
        f"base_output_directory={work}",
        "run_name=unscanned",
        "force_unroll=true",
        "async_checkpointing=false",
        "attention=dot_product",  # The default traces a TPU kernel.
        # Input and output are both bfloat16, so the default of float32 would only double the RAM needed.
        "weight_dtype=bfloat16",
    )
    shutil.rmtree(work / "scanned")
    checkpoint = work / "unscanned/checkpoints/0/items"
    run(settings, Path(__file__).absolute().with_name("verify.py"), str(checkpoint), str(settings.parameters))
    return checkpoint


def publish(checkpoint: Path, destination: Destination, source: str) -> None:
    leftovers = destination.sizes()
    if MARKER in leftovers:
        log("Another run finished first. Keeping its checkpoint.")
        return
    for name in leftovers:
        destination.delete(name)

    files = {str(path.relative_to(checkpoint)): path for path in checkpoint.rglob("*") if path.is_file()}
    files.pop(MARKER, None)  # Newer Orbax writes one locally too, and it must not go up early.
    log(f"Uploading {len(files)} files")
    for name, file in files.items():
        destination.upload(name, file)
    if destination.sizes() != {name: file.stat().st_size for name, file in files.items()}:
        raise OSError("The bucket does not hold what was uploaded. Is something else writing to it?")
    destination.write(MARKER, f"Converted from Kaggle's {source}\n")


def convert(settings: Settings) -> None:
    destination = Destination(settings)
    if not destination.is_readable_yet():
        # The wait for IAM can take minutes, and a wrong key should not be found only after it.
        retry("reach Kaggle", DOWNLOAD_ATTEMPTS, lambda: request_archive(settings)).close()
    if MARKER not in destination.sizes():
        with tempfile.TemporaryDirectory(dir=settings.scratch) as work:
            publish(build(settings, Path(work)), destination, settings.handle)
    log(f"The checkpoint is ready at gs://{settings.bucket}/{settings.prefix}")


def main() -> int:
    try:
        convert(Settings.from_environment())
    except PermanentError as error:
        print(error, file=sys.stderr)
        return PERMANENT_FAILURE
    return 0


if __name__ == "__main__":
    sys.exit(main())
