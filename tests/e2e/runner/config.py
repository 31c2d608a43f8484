"""A container's command, variables and user, as the kubelet works them out from its pod."""

import base64
import re
from dataclasses import dataclass

from tests.rig.resources import dig

# Of containerd's default capabilities, those that mean something in a user namespace.
DEFAULT_CAPABILITIES = {"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "SYS_CHROOT"}


class CannotStart(Exception):
    """Leaves the container waiting, with this reason and message. The kubelet tries again."""

    def __init__(self, message, reason="CreateContainerConfigError"):
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    fs_group: int | None
    capabilities: frozenset

    @classmethod
    def of(cls, pod, container):
        context = pod["spec"].get("securityContext", {}) | container.get("securityContext", {})
        uid = context.get("runAsUser", 0)
        if context.get("runAsNonRoot") and uid == 0:
            raise CannotStart("container has runAsNonRoot and image will run as root")
        added, dropped = (set(dig(context, f"capabilities.{change}", [])) for change in ("add", "drop"))
        kept = ((set() if "ALL" in dropped else DEFAULT_CAPABILITIES) | added) - dropped
        # Any other user loses them all on starting a program.
        return cls(uid, context.get("runAsGroup", 0), context.get("fsGroup"), frozenset(kept if uid == 0 else ()))

    def access(self, uid, gid, mode):
        """The three permission bits that apply to this user, on a file with that owner and mode."""
        if "DAC_OVERRIDE" in self.capabilities:
            return 0o6 | bool(mode & 0o111)
        return mode >> (6 if uid == self.uid else 3 if gid in (self.gid, self.fs_group) else 0) & 0o7


def expand(text, variables):
    """`$$` is a dollar, and `$(NAME)` is a variable's value. Anything else stays, an unknown name too."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda at: "$" if at[0] == "$$" else variables.get(at[1], at[0]), text)


def command(container, image, variables):
    own, arguments = ([expand(word, variables) for word in container.get(key, [])] for key in ("command", "args"))
    return image.swap_command(own + arguments if own else [*image.entrypoint, *(arguments or image.cmd)])


def variables(api, pod, container):
    if "envFrom" in container:
        raise CannotStart("the pod runner does not know envFrom")
    found = {}
    for variable in container.get("env", []):
        match variable.get("valueFrom"):
            case None:
                found[variable["name"]] = expand(variable.get("value", ""), found)
            case {"secretKeyRef": key} | {"configMapKeyRef": key} as source:
                kind = "secret" if "secretKeyRef" in source else "configmap"
                data = read(api, pod, kind, key["name"], key.get("optional"))
                if key["key"] in data:
                    found[variable["name"]] = data[key["key"]].decode()
                elif not key.get("optional"):
                    raise CannotStart(f"couldn't find key {key['key']} in {kind} {key['name']}")
            case {"fieldRef": {"fieldPath": path}}:
                path, _, key = path.removesuffix("']").partition("['")
                found[variable["name"]] = dig(pod, path, {}).get(key, "") if key else dig(pod, path, "")
            case other:
                raise CannotStart(f"the pod runner does not know {other}")
    return found


def read(api, pod, kind, name, optional=False):
    """The bytes under each key of a secret or configmap."""
    found = api.request("GET", f"/api/v1/namespaces/{pod['metadata']['namespace']}/{kind}s/{name}", allow=[404])
    if not found and not optional:
        raise CannotStart(f'{kind} "{name}" not found')
    encoded = dig(found, "data" if kind == "secret" else "binaryData", {})
    plain = {} if kind == "secret" else dig(found, "data", {})
    return {key: base64.b64decode(text) for key, text in encoded.items()} | {k: v.encode() for k, v in plain.items()}
