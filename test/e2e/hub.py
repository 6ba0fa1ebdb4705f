"""A stand-in for the Hugging Face Hub and its storage, on loopback."""

import hashlib
import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


@dataclass(frozen=True)
class Request:
    to_storage: bool
    method: str
    file: str
    token: str | None
    offset: int


def is_large(file):
    return file.endswith((".safetensors", ".bin"))


def compute_etag(file, content):
    if is_large(file):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers, body=b"", size=None):
        self.send_response(status)
        size = len(body) if size is None else size
        for name, value in (headers | {"Content-Length": size}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        hub = self.server.hub
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        token = self.headers["Authorization"]
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        request = Request(self.server is hub.storage, self.command, file, token, offset)
        hub.requests.append(request)

        if name in hub.renamed:
            return self.answer(
                307, {"Location": f"/{hub.renamed[name]}/resolve/{rest}"}
            )
        if name not in hub.commits:
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if hub.token and not request.to_storage and token != f"Bearer {hub.token}":
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        commit = hub.commits[name].get(unquote(revision))
        if not commit:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": commit}
        if file not in hub.files[commit]:
            return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})

        content = hub.files[commit][file]
        etag = f'"{hub.etags.get(file, compute_etag(file, content))}"'
        if is_large(file) and not request.to_storage:
            headers |= {"X-Linked-Etag": etag, "X-Linked-Size": len(content)}
            location = f"http://127.0.0.1:{hub.storage.server_port}{self.path}"
            return self.answer(302, headers | {"Location": location})
        return self.send_file(request, headers | {"ETag": etag}, content)

    def do_HEAD(self):
        self.do_GET()

    def send_file(self, request, headers, content):
        hub = self.server.hub
        faults = hub.faults[request.file]
        fault = faults.pop(0) if faults and request.method == "GET" else None
        if isinstance(fault, int):
            return self.answer(fault, {})
        if callable(fault):
            fault()
        start = 0 if fault == "whole" else request.offset
        if start:
            size = len(content)
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        body = content[start:] + (b"more" if fault == "long" else b"")
        sent = {"cut": body[: len(body) // 2], "damaged": body[::-1]}.get(fault, body)
        return self.answer(206 if start else 200, headers, sent, len(body))


class Hub:
    """Large files redirect to a second server, as on the real one.

    `faults[file]` lists what the next downloads meet: a status, a function to call
    first, "cut", "damaged", "long", or "whole" for a range that is ignored.
    """

    def __init__(self):
        self.commits, self.files = {}, {}
        self.renamed, self.etags = {}, {}
        self.faults = defaultdict(list)
        self.requests = []
        self.token = None
        self.front, self.storage = self.start(), self.start()
        self.endpoint = f"http://127.0.0.1:{self.front.server_port}"

    def start(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub = self
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    def stop(self):
        for server in self.front, self.storage:
            server.shutdown()
            server.server_close()

    def publish(self, name, files, revision="main"):
        commit = hashlib.sha1(b"%d" % len(self.files)).hexdigest()
        self.files[commit] = files
        self.commits.setdefault(name, {}).update({revision: commit, commit: commit})
        return commit

    def list_downloads(self):
        """What was asked for in full or in part, without the redirects."""
        return [
            request
            for request in self.requests
            if request.method == "GET" and request.to_storage == is_large(request.file)
        ]
