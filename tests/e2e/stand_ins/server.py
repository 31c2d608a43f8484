"""What the stand-ins share."""

import io
import json
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.e2e.runner.relay import in_background


class StandIn(ThreadingHTTPServer):
    """A subclass has a `host`, the name by which pods reach it, and `answer(request)`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)

    def __enter__(self):
        in_background(self.serve_forever, 0.05)
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, request):
        """Return a status, headers and a body. The body is a file, a JSON object or None."""
        raise NotImplementedError


class _Request(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.answer(self)
        if isinstance(body, Path):
            content, size, kind = body.open("rb"), body.stat().st_size, "application/octet-stream"
        else:
            text = b"" if body is None else json.dumps(body).encode()
            content, size, kind = io.BytesIO(text), len(text), "application/json"
        with content:
            self.send_response(status)
            for name, value in {"Content-Length": size, "Content-Type": kind, **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                shutil.copyfileobj(content, self.wfile)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass
