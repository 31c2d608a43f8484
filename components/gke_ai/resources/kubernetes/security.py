"""Containers' security contexts, from the loosest to the strictest. docs/security.md says who gets which."""

from __future__ import annotations

import pulumi_kubernetes as k8s

from gke_ai.catalog.images import is_pinned

USER_ID = 1000

UNPRIVILEGED: k8s.core.v1.SecurityContextArgsDict = {"allow_privilege_escalation": False}
"""For a user's own image, whose needs we cannot know."""
CONFINED: k8s.core.v1.SecurityContextArgsDict = {
    **UNPRIVILEGED,
    "capabilities": {"drop": ["ALL"]},
    "seccomp_profile": {"type": "RuntimeDefault"},
}
"""For an image of our choice that must run as root. A TPU's device files belong to root."""
NON_ROOT: k8s.core.v1.SecurityContextArgsDict = {
    **CONFINED,
    "run_as_non_root": True,
    "run_as_user": USER_ID,
    "run_as_group": USER_ID,
}
READ_ONLY: k8s.core.v1.SecurityContextArgsDict = {**NON_ROOT, "read_only_root_filesystem": True}


def if_ours(image: str, context: k8s.core.v1.SecurityContextArgsDict) -> k8s.core.v1.SecurityContextArgsDict:
    """Return `context` for one of our pinned images, with any digest, and UNPRIVILEGED for any other."""
    return context if is_pinned(image) else UNPRIVILEGED
