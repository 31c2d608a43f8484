"""Which of a project's APIs answer. Enabling one is eventually consistent, as Google's provider documents.

See "Newly activated service errors" in its guide to `google_project_service`.
"""

import time


class Services:
    """Every API is on until `disable_all` makes this a new project."""

    def __init__(self):
        self.delay = 3
        """Seconds for which an API still refuses after it has been enabled."""
        self._enabled_at = None
        self._answers = {}

    def disable_all(self):
        self._enabled_at, self._answers = {}, {}

    def enable(self, service):
        if self._enabled_at is not None:
            self._enabled_at.setdefault(service, time.monotonic())

    def answers(self, service):
        """Google's servers learn of the change one by one, so the first answer is followed by one more refusal."""
        if self._enabled_at is None:
            return True
        if service not in self._enabled_at or time.monotonic() < self._enabled_at[service] + self.delay:
            return False
        self._answers[service] = self._answers.get(service, 0) + 1
        return self._answers[service] != 2
