"""The calls of Cloud Storage's JSON API that list, upload and delete small objects. A bucket is a folder."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.e2e.stand_ins.server import StandIn

NOT_FOUND = 404, {}, {"error": {"code": 404, "message": "Not Found"}}


class CloudStorage(StandIn):
    host = "storage.test"

    def __init__(self, bucket):
        super().__init__()
        self._bucket = bucket

    def answer(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        name, _, rest = url.path.partition("/storage/v1/b/")[2].partition("/")
        if not (name and (folder := self._bucket(name))):
            return NOT_FOUND
        match request.command, rest.split("/"):
            case "GET", ["o"]:
                objects = [_describe(folder, file) for file in sorted(folder.rglob("*")) if file.is_file()]
                return (
                    200,
                    {},
                    {"items": [each for each in objects if each["name"].startswith(query.get("prefix", ""))]},
                )
            case "POST", ["o"] if query.get("uploadType") == "multipart":
                parts = request.body.split(b"--" + request.headers.get_boundary().encode())[1:3]
                metadata, content = (part.partition(b"\r\n\r\n")[2].removesuffix(b"\r\n") for part in parts)
                file = folder / json.loads(metadata)["name"]
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
                return 200, {}, _describe(folder, file)
            case "DELETE", ["o", key]:
                if not (file := folder / unquote(key)).is_file():
                    return NOT_FOUND
                file.unlink()
                return 204, {}, None
        return 400, {}, {"error": {"code": 400, "message": "The stand-in does not know this call."}}


def _describe(folder, file):
    return {"bucket": folder.name, "name": str(file.relative_to(folder)), "size": str(file.stat().st_size)}
