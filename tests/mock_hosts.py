"""A server on loopback that stands in for GitHub's raw files and for the Hugging Face Hub."""

import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34
DATASET = "owner/pairs"


class Host(ThreadingHTTPServer):
    """`files` are by path. `fault` is None, "cut", "corrupt" or a status, for every download."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.downloads, self.fault, self.large = {}, [], None, False
        self.url = f"http://127.0.0.1:{self.server_port}"

    def checksum(self, name):
        data = self.files[name]
        if self.large:
            return hashlib.sha256(data).hexdigest()
        return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()

    def stop(self):
        self.shutdown()
        self.server_close()


@contextmanager
def hosting():
    host = Host()
    Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield host
    finally:
        host.stop()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host, path = self.server, unquote(urlsplit(self.path).path)
        if path.startswith("/api/"):
            return self._describe(path.removeprefix(f"/api/datasets/{DATASET}"))
        name = re.sub(rf"^/(datasets/{DATASET}/resolve/\w+/)?", "", path)
        if name not in host.files:
            return self._reply(404, X_Error_Code="EntryNotFound")
        data, headers = host.files[name], {"ETag": host.checksum(name), "X_Repo_Commit": COMMIT}
        if self.command == "HEAD":
            return self._reply(200, size=len(data), **headers)
        host.downloads.append(name)
        if isinstance(host.fault, int):
            return self._reply(host.fault)
        sent = {None: data, "cut": b"", "corrupt": data.swapcase()}[host.fault]
        return self._reply(200, sent, size=len(data), **headers)

    do_HEAD = do_GET

    def _describe(self, path):
        host = self.server
        if path.startswith("/api/"):
            return self._reply(404, X_Error_Code="RepoNotFound")
        if path.startswith("/tree/"):
            found = [
                {"type": "file", "path": name, "size": len(data), "oid": host.checksum(name)}
                for name, data in host.files.items()
            ]
        elif path in ("", "/revision/main", f"/revision/{COMMIT}"):
            siblings = [{"rfilename": name} for name in host.files]
            found = {"id": DATASET, "sha": COMMIT, "siblings": siblings}
        else:
            return self._reply(404, X_Error_Code="RevisionNotFound")
        return self._reply(200, json.dumps(found).encode())

    def _reply(self, status, body=b"", size=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", len(body) if size is None else size)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
