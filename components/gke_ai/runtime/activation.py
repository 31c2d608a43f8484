"""Waits, during `pulumi up`, for newly enabled APIs to answer.

Google reports an API as enabled some time before its servers accept requests, and the provider does not retry.
"""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence

import pulumi

from gke_ai.cloud.apis import QUOTA_APIS, enable_command
from gke_ai.planning.findings import Finding
from gke_ai.runtime.pulumi_internals import hold_dependents
from gke_ai.runtime.refusal import Refusal

POLL_SECONDS = 2.0
TIMEOUT_SECONDS = 600
# Google's servers learn of the change one by one, so a single answer proves little.
ANSWERS_IN_A_ROW = 5


class Activation:
    """Holds back whatever needs an API until it answers, and until quota that was unreadable has been checked."""

    def __init__(self, check_quota: Callable[[str], bool]) -> None:
        """`check_quota` takes a project. It returns False while an API refuses, and raises if quota is short."""
        self._check_quota = check_quota
        self._checking = asyncio.Lock()

    def wait_for(
        self, project: str, find_disabled: Callable[[Sequence[str]], list[str]], services: Mapping[str, pulumi.Resource]
    ) -> None:
        """Delay the dependents of these `projects.Service` resources, which are keyed by service name."""
        # Asked before they are enabled, so an API that answers was on already and needs no time to settle.
        at_first = asyncio.ensure_future(asyncio.to_thread(find_disabled, list(services)))

        async def wait(_: object) -> None:
            deadline, answers = time.monotonic() + TIMEOUT_SECONDS, 0
            if waited_for := await at_first:
                pulumi.log.info(f"Waiting for Google to activate {', '.join(waited_for)}. This can take a few minutes.")
            while waited_for and answers < ANSWERS_IN_A_ROW:
                disabled = await asyncio.to_thread(find_disabled, waited_for)
                answers = 0 if disabled else answers + 1
                await _pause(project, disabled, deadline)
            if services.keys() >= set(QUOTA_APIS):
                async with self._checking:
                    while not await asyncio.to_thread(self._check_quota, project):
                        await _pause(project, QUOTA_APIS, deadline)

        ready: pulumi.Output[None] = pulumi.Output.all(*(service.urn for service in services.values())).apply(wait)
        for service in services.values():
            hold_dependents(service, ready)


async def _pause(project: str, disabled: Sequence[str], deadline: float) -> None:
    if disabled and time.monotonic() > deadline:
        problem = (
            f"Google still reports {', '.join(disabled)} as disabled after {TIMEOUT_SECONDS / 60:g} minutes. "
            f"Run `{enable_command(disabled, project)}`, then `pulumi up` again."
        )
        raise Refusal([Finding("gcp:project", problem)])
    await asyncio.sleep(POLL_SECONDS)
