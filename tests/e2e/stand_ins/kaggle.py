"""Kaggle's download of a model: a GET with Basic authentication, and a redirect to a file server."""

import base64
import json

from tests.e2e.stand_ins.server import StandIn


class Kaggle(StandIn):
    host = "kaggle.test"

    def __init__(self, archive, kaggle_json):
        super().__init__()
        self._archive = archive
        login = "{username}:{key}".format_map(json.loads(kaggle_json))
        self._authorization = f"Basic {base64.b64encode(login.encode()).decode()}"

    def answer(self, request):
        match request.path.split("/")[1:]:
            case ["api", "v1", "models", _owner, _model, _framework, _variation, _version, "download"]:
                if request.headers["Authorization"] != self._authorization:
                    return 401, {}, None
                return 302, {"Location": f"http://cdn.{self.host}/archive.tar.gz"}, None
            case ["archive.tar.gz"]:
                return 200, {}, self._archive
        return 404, {}, None
