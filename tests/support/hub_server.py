"""A stand-in for the Hugging Face Hub on 127.0.0.1, which serves the repositories in a folder.

The folder has `models/OWNER/NAME` and `datasets/OWNER/NAME`. Every repository has one commit.
"""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

GRANTED = "hf_granted"  # the one token that opens the gated models
GATED_OWNERS = ("meta-llama/", "google/gemma")
_API = re.compile(r"/api/(models|datasets)/([^/]+/[^/]+)(?:/([\w-]+)(?:/[^/]+)?/?(.*))?")
_FILE = re.compile(r"/(?:(datasets)/)?([^/]+/[^/]+)/(resolve)/[^/]+/(.+)")


def _sha(text):
    return hashlib.sha1(text.encode()).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, content=b"", **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def entry(self, path):
        name = path.relative_to(self.repository).as_posix()
        kind = "directory" if path.is_dir() else "file"
        return {"type": kind, "path": name, "oid": _sha(name), "size": self.size(path)}

    def size(self, path):
        return self.server.sizes.get(path.name, path.stat().st_size)

    def do_GET(self):
        address = urlsplit(self.path)
        found = _API.fullmatch(unquote(address.path)) or _FILE.fullmatch(unquote(address.path))
        kind, name, action, inner = found.groups() if found else ("", "none", "", "")
        self.repository = self.server.folder / (kind or "models") / name
        if not self.repository.is_dir():
            return self.reply(404, X_Error_Code="RepoNotFound")
        if action == "resolve":
            return self.send_file(name, self.repository / inner)
        if action == "paths-info":
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            paths = [self.repository / path for path in form["paths"]]
            return self.reply(200, [self.entry(path) for path in paths if path.exists()])
        if action == "tree":
            if not (self.repository / inner).is_dir():
                return self.reply(404, X_Error_Code="EntryNotFound")
            pattern = "**/*" if "recursive=true" in address.query.lower() else "*"
            return self.reply(200, [*map(self.entry, (self.repository / inner).glob(pattern))])
        files = [self.entry(path) for path in self.repository.rglob("*") if path.is_file()]
        siblings = [{"rfilename": file["path"], "size": file["size"]} for file in files]
        info = {"id": name, "sha": _sha(name), "siblings": siblings}
        if weights := sum(f["size"] for f in files if f["path"].endswith(".safetensors")):
            info["safetensors"] = {"parameters": {"BF16": weights // 2}, "total": weights // 2}
        return self.reply(200, info)

    def send_file(self, name, path):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if name.startswith(GATED_OWNERS) and token != GRANTED:
            return self.reply(403 if token else 401, X_Error_Code="GatedRepo")
        if not path.is_file():
            return self.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=_sha(name))
        content, status = path.read_bytes(), 200
        headers = {"X_Repo_Commit": _sha(name), "ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        if part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            content, status = content[int(part[1]) : int(part[2] or len(content)) + 1], 206
        if self.command == "GET":
            self.server.sent.append(f"{name}/{path.relative_to(self.repository)}")
        return self.reply(status, content, **headers)

    do_HEAD = do_POST = do_GET


@contextmanager
def serving(folder, cache):
    """Yield the server. Its `env` leads to it, `sent` lists the files that were fetched, and
    `sizes` may claim another size for the files of some name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.sent, server.sizes = folder, [], {}
        server.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(cache),
            "HF_HUB_CACHE": str(cache / "hub"),
            "HF_TOKEN": GRANTED,
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
