"""The schemas of the custom resources that we create, pinned to upstream commits.

`python -m tests.rig.crds` downloads them. It is an install step: tests only read the files.
"""

import hashlib
import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import requests

from tests.rig.tools import PREFIX

CACHE = PREFIX / "crds"
GITHUB = "https://raw.githubusercontent.com"


class Pin(NamedTuple):
    repository: str
    commit: str
    path: str
    sha256: str

    @property
    def name(self):
        return Path(self.path).name

    def matches(self, content):
        return hashlib.sha256(content).hexdigest() == self.sha256


_COMPUTE_CLASS = ("GoogleCloudPlatform/compute-class-api", "8067eaeb319407121f5559b07319f5fda7b6725d")
_GATEWAY = ("kubernetes-sigs/gateway-api", "4564255ac2c35d582249b3cdf261bdf51c8bca32")
_GKE_GATEWAY = ("GoogleCloudPlatform/gke-gateway-api", "fc40d606a5332f11a8883f85caff66b63c4e88ef")
_PROMETHEUS = ("GoogleCloudPlatform/prometheus-engine", "2ffde4ec7b7e4ca1da4e32f36b692945b78a60e4")

PINS = (
    Pin(
        *_COMPUTE_CLASS,
        "cloud.google.com_computeclasses.yaml",
        "47a6de9650e9f41056a9cd190cd3dc1d1be2401809b421f42b42d5083fbb1aef",
    ),
    Pin(
        *_GATEWAY,
        "config/crd/standard/gateway.networking.k8s.io_gateways.yaml",
        "161791d534b1ef582573cad99f9163eb8761715e6e934dd93374a5999ad17356",
    ),
    Pin(
        *_GATEWAY,
        "config/crd/standard/gateway.networking.k8s.io_httproutes.yaml",
        "5b746e5dd696239cdf7d1a6dc6293d103fb78056598aa3f2e14f7512dc8c362b",
    ),
    Pin(
        *_PROMETHEUS,
        "charts/operator/crds/monitoring.googleapis.com_podmonitorings.yaml",
        "e14f6b033dae70890e27d69943dc1b6c0874ad0db73425483e2e4a65597d2e19",
    ),
    Pin(
        *_GKE_GATEWAY,
        "config/crd/networking.gke.io_gcpbackendpolicies.yaml",
        "e696e138973d42ca54326403850c4518875053e5e8cf5238128bfc5ce5663668",
    ),
    Pin(
        *_GKE_GATEWAY,
        "config/crd/networking.gke.io_gcpgatewaypolicies.yaml",
        "f151599f24f89b84ffd03a1e286283f6fc66910e3d67d727f7a592ff456427f9",
    ),
    Pin(
        *_GKE_GATEWAY,
        "config/crd/networking.gke.io_healthcheckpolicies.yaml",
        "94ea8b54cabad1e7c67f518de7394149e6ffb6b80ac2f8523650e3e70f6a9c94",
    ),
)


def find(cache=CACHE, pins=PINS) -> Path | None:
    """The folder in GKE_AI_CRDS, or else the cache if it is complete."""
    if given := os.environ.get("GKE_AI_CRDS"):
        return Path(given)
    return None if _missing(cache, pins) else cache


def require(cache=CACHE, pins=PINS) -> Path:
    """The folder of schemas. Without it a test is skipped, or fails in CI."""
    if not (folder := find(cache, pins)):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(
            "Gateways, ComputeClasses and other custom resources were not checked against their schemas. "
            "Run `.venv/bin/python -m tests.rig.crds`, or set GKE_AI_CRDS to a folder of them."
        )
    return folder


def install(cache=CACHE, pins=PINS, server=GITHUB) -> int:
    """Download what the cache lacks, and return an exit status. Being offline does not fail an install."""
    if os.environ.get("GKE_AI_CRDS"):
        return 0
    if not cache.parent.exists():
        # micromamba refuses a prefix that already has other files in it.
        print("The CRDs were not downloaded, because the rig is not installed.", file=sys.stderr)
        return 0
    for pin in _missing(cache, pins):
        url = f"{server}/{pin.repository}/{pin.commit}/{pin.path}"
        try:
            reply = requests.get(url, timeout=20)
            if reply.status_code == 404:
                print(f"{url} does not exist. Correct its pin in tests/rig/crds.py.", file=sys.stderr)
                return 1
            reply.raise_for_status()
        except requests.RequestException as error:
            print(
                f"Could not download {url} ({type(error).__name__}). Custom resources will not be checked "
                "until you run this again online, or set GKE_AI_CRDS.",
                file=sys.stderr,
            )
            return 0
        if not pin.matches(reply.content):
            print(f"{url} does not have the pinned SHA-256, {pin.sha256}. It was not saved.", file=sys.stderr)
            return 1
        cache.mkdir(exist_ok=True)
        (cache / pin.name).write_bytes(reply.content)
    # The rig loads every file in the folder, so those of earlier pins must go.
    for file in set(cache.glob("*.yaml")) - {cache / pin.name for pin in pins}:
        file.unlink()
    return 0


def _missing(cache, pins):
    return [pin for pin in pins if not ((file := cache / pin.name).exists() and pin.matches(file.read_bytes()))]


if __name__ == "__main__":
    sys.exit(install())
