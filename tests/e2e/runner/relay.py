"""Passes TCP connections on, from one network to another."""

import socket
import threading
from contextlib import suppress


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


class Relay:
    """Joins each connection to `address` to one from `connect()`. Closing it leaves those open."""

    def __init__(self, listener, address, connect):
        self._listener, self._connect = listener, connect
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()
        self.port = listener.getsockname()[1]
        in_background(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                in_background(self._join, self._listener.accept()[0])

    def _join(self, client):
        with suppress(OSError), client, self._connect() as server:
            requests = in_background(_copy, client, server)
            _copy(server, client)
            requests.join()


def _copy(source, target):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(2**18):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
