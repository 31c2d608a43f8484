"""What the runner needs to know of an image."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Image:
    files: Mapping[str, Path] = field(default_factory=dict)
    """Read-only files and folders, by their path in the container. They lie over this machine's /usr."""
    entrypoint: Sequence[str] = ()
    cmd: Sequence[str] = ()
    working_dir: str = "/"
    env: Mapping[str, str] = field(default_factory=dict)
    """Defaults, as in a Dockerfile."""
    forced_env: Mapping[str, str] = field(default_factory=dict)
    """These replace the pod's own values."""
    swap_command: Callable[[list[str]], list[str]] = list
    bytecode: Path | None = None
    """A writable folder for what Python compiles. A real image comes with that done."""


def repository(reference):
    """An image's name without its tag or digest."""
    return re.sub(r"(:[^/@]+)?(@.+)?$", "", reference)
