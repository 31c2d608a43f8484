"""One container's life: start, probes, stop and restart."""

import signal
import time
from datetime import UTC, datetime

from tests.e2e.runner.config import CannotStart
from tests.e2e.runner.probes import Probe, succeeds
from tests.e2e.runner.sandbox import Sandbox
from tests.rig.resources import dig

# The kubelet's own limits.
MESSAGE_BYTES, LOG_BYTES, LOG_LINES = 4096, 2048, 80
FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS = 10, 300
MIN_GRACE_SECONDS = 2


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Container:
    def __init__(self, pod, spec, restart_policy):
        self.pod, self.spec, self._restart_policy = pod, spec, restart_policy
        self.sandbox = self.process = self.sigterm_time = None
        # Replaced and never edited, since another thread reads it.
        self.status = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": 0}
        self._report({"waiting": {"reason": "ContainerCreating"}})

    @property
    def succeeded(self):
        return dig(self.status, "state.terminated.exitCode") == 0

    @property
    def log(self):
        return self.sandbox.log.read_text(errors="replace") if self.sandbox else ""

    def run(self):
        """Return when the container has ended for good."""
        backoff = 0
        while self._prepare():
            ended = self._run_once()
            again = self._restart_policy == "Always" or (self._restart_policy == "OnFailure" and ended["exitCode"])
            if again and not self.pod.stopping.is_set():
                self._report({"waiting": {"reason": "CrashLoopBackOff"}}, lastState={"terminated": ended})
            if not again or self.pod.stopping.wait(backoff):
                self._report({"terminated": ended})
                return
            backoff = min(2 * backoff or FIRST_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS)

    def kill(self):
        if self.process:
            self.process.signal(signal.SIGKILL)

    def _report(self, state, ready=False, started=False, **more):
        self.status = self.status | {"state": state, "ready": ready, "started": started, **more}

    def _prepare(self):
        while not self.pod.stopping.is_set():
            try:
                self.sandbox = Sandbox(self.pod, self.spec)
                return True
            except CannotStart as error:
                self._report({"waiting": {"reason": error.reason, "message": str(error)}})
                self.pod.stopping.wait(1)
        return False

    def _run_once(self):
        restarts = self.status["restartCount"] + bool(self.process)
        self.process, running = self.sandbox.start(), {"startedAt": now()}
        startup = Probe(self, "startupProbe", passing=None)
        liveness = Probe(self, "livenessProbe", passing=True)
        readiness = Probe(self, "readinessProbe", passing=False)
        while True:
            started = bool(startup.passing)
            self._report({"running": running}, started and readiness.passing, started, restartCount=restarts)
            if (code := self.process.wait(0.1)) is not None:
                break
            if self.pod.stopping.is_set() or False in (startup.passing, liveness.passing):
                code = self._stop()
                break
            for probe in (liveness, readiness) if started else (startup,):
                probe.run_if_due()
        reason = "Error" if code else "Completed"
        return {**running, "finishedAt": now(), "exitCode": code, "reason": reason, "message": self._message(code)}

    def _stop(self):
        """The preStop hook and the process share the grace period."""
        deadline = time.monotonic() + self.pod.grace_seconds
        if self.pod.grace_seconds and (hook := dig(self.spec, "lifecycle.preStop")):
            succeeds(hook, self, self.pod.grace_seconds)
        self.sigterm_time = time.monotonic()
        self.process.signal(signal.SIGTERM)
        self.process.wait(max(deadline - time.monotonic(), MIN_GRACE_SECONDS))
        self.kill()
        return self.process.wait()

    def _message(self, code):
        message = self.sandbox.termination_log.read_bytes()[-MESSAGE_BYTES:]
        if code and not message and self.spec["terminationMessagePolicy"] == "FallbackToLogsOnError":
            message = b"".join(self.sandbox.log.read_bytes().splitlines(keepends=True)[-LOG_LINES:])[-LOG_BYTES:]
        return message.decode(errors="replace")
