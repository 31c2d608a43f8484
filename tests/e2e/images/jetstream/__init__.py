"""What stands in for Google's two JetStream images. They run Google's source from a folder outside this repository."""

import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

from tests.e2e.images import INSTALLED, environment
from tests.e2e.runner.namespace import Namespace
from tests.e2e.stand_ins.cloud_storage import CloudStorage
from tests.e2e.stand_ins.kaggle import Kaggle

HERE = Path(__file__).parent
UPSTREAM = Path(os.environ.get("GKE_AI_UPSTREAM") or INSTALLED / "upstream").absolute()
MAXTEXT = UPSTREAM / "maxtext"
SERVERS = UPSTREAM / "ai-on-gke/tutorials-and-examples/inference-servers/jetstream"
TOKENIZER = "assets/tokenizer.llama2"


def has_source():
    return (MAXTEXT / TOKENIZER).exists() and (SERVERS / "http-server").exists()


def make_checkpoint(archive, sentence):
    """Write the archive of a model that says this sentence. Return its count of parameters."""
    command = [INSTALLED / "jetstream/bin/python", HERE / "tiny_gemma.py", MAXTEXT / TOKENIZER, sentence, archive]
    with closing(Namespace()) as offline:
        env = {"PATH": os.environ["PATH"], "JAX_PLATFORMS": "cpu"}
        return int(subprocess.check_output([*offline.enter, *command], env=env))


def images(buckets, parameters):
    server = environment(
        "jetstream",
        {
            "/maxtext": MAXTEXT,
            "/maxtext/MaxText/configs/models/gemma-7b.yml": HERE / "shape.yml",
            "/opt/entrypoint.sh": SERVERS / "maxtext/maxengine-server/maxengine_server_entrypoint.sh",
            "/gcs": buckets,
        },
        entrypoint=["bash", "/opt/entrypoint.sh"],
        env={
            "JAX_PLATFORMS": "cpu",
            "KAGGLE_API_ENDPOINT": f"http://{Kaggle.host}",
            "STORAGE_EMULATOR_HOST": f"http://{CloudStorage.host}",
            "NO_GCE_CHECK": "true",
        },
        forced_env={"MODEL_PARAMETERS": str(parameters)},
        swap_command=_serve_on_the_cpu,
    )
    sidecar = environment(
        "jetstream",
        {"/httpserver": SERVERS / "http-server"},
        cmd=json.loads(re.search(r"^CMD (.+)", (SERVERS / "http-server/Dockerfile").read_text(), re.M)[1]),
        working_dir="/httpserver",
    )
    registry = "us-docker.pkg.dev/cloud-tpu-images/inference"
    return {f"{registry}/maxengine-server": server, f"{registry}/jetstream-http": sidecar}


def _serve_on_the_cpu(words):
    if not any(word.startswith("load_parameters_path=") for word in words):
        return words
    words = [word.replace("=gs://", "=/gcs/").replace("assets/tokenizer.gemma", TOKENIZER) for word in words]
    return ["env", "XLA_FLAGS=--xla_force_host_platform_device_count=8", *words, "attention=dot_product"]
