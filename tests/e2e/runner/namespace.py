"""A network namespace. Entering one takes no privileges, since it lies in a user namespace of our own."""

import socket
import subprocess
import sys
import threading

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"  # `ip` may not be on an ordinary user's PATH.

# A socket belongs to the namespace in which it was made, whichever process then uses it.
_HAND_OUT_SOCKETS = """
import socket
line = socket.socket(fileno=0)
while line.recv(1):
    with socket.socket() as new:
        socket.send_fds(line, [b"."], [new.fileno()])
"""


class Namespace:
    """One process holds it open, and ends when we do, however that happens."""

    def __init__(self, parent=None):
        unshare = [*parent.enter, "unshare"] if parent else ["unshare", "--user", "--map-root-user"]
        self._line, theirs = socket.socketpair()
        with theirs:
            command = [*unshare, "--net", sys.executable, "-I", "-S", "-c", _HAND_OUT_SOCKETS]
            self._holder = subprocess.Popen(command, stdin=theirs, start_new_session=True)
        self._turn = threading.Lock()
        self.pid = self._holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--user", "--net", "--preserve-credentials"]
        self.socket().close()  # Until the holder answers, its pid may still lead to the machine's own network.

    def socket(self):
        with self._turn:
            self._line.send(b".")
            _, descriptors, _, _ = socket.recv_fds(self._line, 1, 1, socket.MSG_CMSG_CLOEXEC)
        if not descriptors:
            raise OSError("The network namespace is gone.")
        return socket.socket(fileno=descriptors[0])

    def ip(self, *commands):
        batch = [*self.enter, "env", f"PATH={SYSTEM_PATH}", "ip", "-batch", "-"]
        done = subprocess.run(batch, input="\n".join(commands), capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"ip failed: {done.stderr.strip()}")

    def close(self):
        self._line.close()
        self._holder.wait()
