"""A model hub on the loopback interface. Below /cdn it is a plain server of files."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PLACES = {
    *(f"adefossez/HTDemucs{each}/resolve/main" for each in ("", "-ft", "-6s")),
    "KimberleyJSN/melbandroformer/resolve/ac9b0614ab3cd7f77219e18ba494dfd93956c348",
}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.server.in_transit(self.answer()))

    def answer(self):
        """As on the real hub, weights are a redirect away, and their tag is their SHA-256."""
        self.server.requests.append(self.path)
        *where, name = self.path.split("/")[1:]
        path = self.server.folder / name
        official = "/".join(where) in PLACES
        if not path.exists() or not (official or where == ["cdn"]):
            self.send_error(404)
            return b""
        content = path.read_bytes()
        headers = {"X-Repo-Commit": "0" * 40, "ETag": hashlib.sha1(content).hexdigest()}
        redirect = official and path.suffix != ".yaml"
        if redirect:
            headers |= {
                "X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"',
                "X-Linked-Size": len(content),
                "Location": f"http://localhost:{self.server.server_port}/cdn/{name}",
            }
            content = b""
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        content = content[start:]
        self.send_response(302 if redirect else 206 if start else 200)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, value)
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """Set the server's `in_transit` to change what it sends."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests, server.in_transit = folder, [], lambda content: content
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
