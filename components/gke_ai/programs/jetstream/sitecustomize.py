"""Gives JetStream's server two things that it has no setting for: quiet logs, and a graceful stop."""

import logging
import os
import signal
import time
from pathlib import Path

GRPC_PORT = 9000
_ESTABLISHED = "01"


def has_callers() -> bool:
    """Say whether any connection to the server is open. The HTTP sidecar holds one for each request."""
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    return any(row[1].endswith(f":{GRPC_PORT:04X}") and row[3] == _ESTABLISHED for row in rows)


def drain(*_: object) -> None:
    """Exit once the answers in flight are done. Kubernetes kills the server if they outlast the grace period."""
    while has_callers():
        time.sleep(1)
    os._exit(0)  # Its worker threads never end.


signal.signal(signal.SIGTERM, drain)
# It logs several lines for every token, and Cloud Logging bills each.
logging.getLogger().addFilter(lambda record: record.module != "orchestrator" or record.levelno > logging.INFO)
