"""The actions of probes and lifecycle hooks, and the counting of a probe's results."""

import http.client
import signal
import time
from contextlib import closing

from tests.e2e.runner.services import port_number


def succeeds(action, container, seconds):
    """Carry out a probe's or a hook's action, for at most this long."""

    def connect(port):
        return container.pod.node.network.connect(container.pod.address, port_number(port, [container.spec]), seconds)

    try:
        match action:
            case {"httpGet": request}:
                with closing(http.client.HTTPConnection(container.pod.address)) as client:
                    client.sock = connect(request["port"])
                    headers = {header["name"]: header["value"] for header in request.get("httpHeaders", [])}
                    client.request("GET", request["path"], headers=headers)
                    response = client.getresponse()
                    response.read()
                    return 200 <= response.status < 400
            case {"tcpSocket": {"port": port}}:
                connect(port).close()
                return True
            case {"exec": {"command": command}}:
                process = container.sandbox.exec(command)
                code = process.wait(seconds)
                process.signal(signal.SIGKILL)
                process.wait()
                return code == 0
            case {"sleep": {"seconds": pause}}:
                container.process.wait(min(pause, seconds))
                return True
    except (OSError, http.client.HTTPException):
        return False
    raise NotImplementedError(f"The pod runner does not know the action in {action}.")


class Probe:
    """`passing` changes only after as many like results in a row as the probe's threshold asks for."""

    def __init__(self, container, kind, passing):
        self._container, self._spec = container, container.spec.get(kind)
        self.passing = passing if self._spec else True
        self._due = time.monotonic() + (self._spec or {}).get("initialDelaySeconds", 0)
        self._last, self._in_a_row = None, 0

    def run_if_due(self):
        if not self._spec or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._spec["periodSeconds"]
        result = succeeds(self._spec, self._container, self._spec["timeoutSeconds"])
        self._last, self._in_a_row = result, self._in_a_row + 1 if result == self._last else 1
        if self._in_a_row >= self._spec["successThreshold" if result else "failureThreshold"]:
            self.passing = result
