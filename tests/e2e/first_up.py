"""A first `up` with a wrong secret, which is the likeliest mistake of a new user."""

from dataclasses import dataclass
from datetime import UTC, datetime

from tests.rig.engine import SECRETS, Result


@dataclass
class FirstUp:
    result: Result
    seconds: float
    """From the start of the Job's first pod to the end of `up`."""
    message: str
    """The last line that the pod printed."""


def up_with_wrong_secret(cluster, stack, job, name, value):
    """The right secret is back in the stack afterwards."""
    stack.pulumi("config", "set", "--secret", name, value)
    result, ended = stack.up(check=False), datetime.now(UTC)
    stack.pulumi("config", "set", "--secret", name, SECRETS[name])
    assert cluster.pods(job), result.errors
    pod = cluster.pods(job)[0]
    seconds = (ended - datetime.fromisoformat(pod.status()["startTime"])).total_seconds()
    print(f"\nWith a wrong {name}, `up` ended {seconds:.0f} s after the first pod started.")
    return FirstUp(result, seconds, pod.containers[0].log.strip().rpartition("\n")[2])
