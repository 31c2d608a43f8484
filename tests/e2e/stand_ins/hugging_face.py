"""Hugging Face, as huggingface_hub's source describes it. Every repository is gated, and holds the same model."""

import hashlib

from tests.e2e.stand_ins.server import StandIn

COMMIT = "0123456789abcdef" * 2 + "01234567"


class HuggingFace(StandIn):
    host = "huggingface.test"

    def __init__(self, model, token):
        super().__init__()
        self._files = {file.name: file for file in model.glob("*") if file.is_file()}
        self._authorization = f"Bearer {token}"

    def answer(self, request):
        match request.path.partition("?")[0].split("/")[1:]:
            case ["api", "models", owner, name, "revision", revision]:
                if revision not in ("main", COMMIT):
                    return 404, {"X-Error-Code": "RevisionNotFound"}, None
                # Anyone may list a gated repository.
                siblings = [{"rfilename": file} for file in self._files]
                return 200, {}, {"id": f"{owner}/{name}", "sha": COMMIT, "siblings": siblings}
            case [_, _, "resolve", _, _] if request.headers["Authorization"] != self._authorization:
                return 401, {"X-Error-Code": "GatedRepo"}, None
            case [_, _, "resolve", _, name] if name in self._files:
                return self._resolve(self._files[name])
            case ["large-files", name] if name in self._files:
                return 200, {}, self._files[name]
        return 404, {"X-Error-Code": "EntryNotFound"}, None

    def _resolve(self, file):
        """Weights go by their SHA-256 and come from another host. The rest go by their Git blob id."""
        headers, size = {"X-Repo-Commit": COMMIT}, file.stat().st_size
        if file.suffix != ".safetensors":
            blob = hashlib.sha1(b"blob %d\0" % size + file.read_bytes())
            return 200, headers | {"ETag": f'"{blob.hexdigest()}"'}, file
        with file.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
        location = f"http://cdn.{self.host}/large-files/{file.name}"
        return 302, headers | {"Location": location, "X-Linked-Etag": f'"{digest}"', "X-Linked-Size": size}, None
