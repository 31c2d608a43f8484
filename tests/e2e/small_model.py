"""`python -m tests.e2e.small_model FOLDER` downloads the model that answers in Gemma's place."""

import sys

from huggingface_hub import snapshot_download

if __name__ == "__main__":
    files = ["*.json", "merges.txt", "model.safetensors"]
    snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", local_dir=sys.argv[1], allow_patterns=files, ignore_patterns="*/*"
    )
