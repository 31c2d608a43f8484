"""What a machine needs to run pods. `python -m tests.e2e.needs` says what is missing, on a bare Python."""

import os
import platform
import shutil
import subprocess
import sys

from tests.e2e.runner.namespace import SYSTEM_PATH, Namespace

PROGRAMS = {"bwrap": "bubblewrap", "ip": "iproute2", "nsenter": "util-linux", "unshare": "util-linux"}


def missing():
    """One sentence for each thing to fix."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return ["Running pods needs Linux on x86-64."]
    found = [
        f"{program} is missing. On Debian or Ubuntu, run: sudo apt-get install {package}"
        for program, package in PROGRAMS.items()
        if not shutil.which(program, path=SYSTEM_PATH if program == "ip" else None)
    ]
    return found or _namespaces()


def _namespaces():
    try:
        namespace = Namespace()
        try:
            namespace.ip("link add name pods type bridge", "link add name pod type veth")
            sandbox = ["bwrap", "--unshare-user", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
            subprocess.run([*namespace.enter, *sandbox], check=True)
        finally:
            namespace.close()
    except (OSError, subprocess.CalledProcessError):
        return [
            f"User {os.getuid()} cannot make a user namespace with a network of its own. Ubuntu 24.04 and most "
            "containers forbid that by default. See docs/end-to-end.md."
        ]
    return []


if __name__ == "__main__":
    problems = missing()
    if not shutil.which("micromamba"):
        problems.append("micromamba is missing. It installs Pulumi, Kubernetes and PyTorch. Put it on PATH.")
    sys.exit("\n".join(problems) or None)
