"""Pinned container images. One that has only a tag has no published digest that we know of."""

_JETSTREAM = "us-docker.pkg.dev/cloud-tpu-images/inference"

MAXENGINE = f"{_JETSTREAM}/maxengine-server:v0.2.2"
JETSTREAM_HTTP = f"{_JETSTREAM}/jetstream-http:v0.2.2"
# The multi-platform index, as read from the registry on 2026-10-30 in
# https://github.com/codenergy-dev/codeman/blob/e6694cf9bf60afda153e7ff4b7cd1e71be01b395/docs/web/docker-hub/vllm-vllm-openai-v0-32-0.md
VLLM_GPU = "docker.io/vllm/vllm-openai:v0.32.0@sha256:befccf0e7e4089aa23926bb6f887a85c0d46c2a99e6de5c5ffdf5cb7957c5b34"
VLLM_TPU = "docker.io/vllm/vllm-tpu:v0.30.0"
METRICS_ADAPTER = "gcr.io/gke-release/custom-metrics-stackdriver-adapter:v0.16.9-gke.0"

GRADIO = "us-docker.pkg.dev/google-samples/containers/gke/gradio-app:v1.0.7"
"""Python 3.13 with gradio 6.10.0. It also runs our other small programs, so users build no image."""


def is_pinned(image: str) -> bool:
    """Say whether an image is one of these, whatever its digest."""
    pinned = (MAXENGINE, JETSTREAM_HTTP, VLLM_GPU, VLLM_TPU, METRICS_ADAPTER, GRADIO)
    return image.partition("@")[0] in (each.partition("@")[0] for each in pinned)
