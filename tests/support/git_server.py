"""`git http-backend` behind basic auth, on loopback."""

import base64
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

READ, WRITE = "read-0nly-t0ken", "wr1te-t0ken"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        credentials = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
        token = credentials.partition(":")[2]
        self.server.tokens.add(token)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if token not in (READ, WRITE):
            return self.reply(401, ['WWW-Authenticate: Basic realm="git"'])
        if token == READ and "git-receive-pack" in self.path:
            return self.reply(403)
        if self.command == "POST" and self.server.breaks_transfers:
            return self.reply(500)
        path, _, query = self.path.partition("?")
        env = {
            **os.environ,
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "REMOTE_USER": "agent",
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        return self.reply(200, head.decode().split("\r\n"), content)

    do_POST = do_GET

    def reply(self, status, headers=(), content=b""):
        self.send_response(status)
        for header in (*headers, f"Content-Length: {len(content)}"):
            self.send_header(*header.split(": ", 1))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(root, handler=Handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.root, server.tokens, server.breaks_transfers = root, set(), False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
