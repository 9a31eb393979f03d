"""An API server on loopback that gives the answers it is told to, for faults that a real one does not make to order."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PATIENCE_SECONDS = 30


def write_kubeconfig(path, server, user=None, **cluster):
    config = {
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": server} | cluster}],
        "users": [{"name": "test", "user": {"token": "secret"} if user is None else user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    path.write_text(json.dumps(config))
    return str(path)


class Request(BaseHTTPRequestHandler):
    """Held open until the test finishes it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.query = dict(parse_qsl(urlsplit(self.path).query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.finished = threading.Event()
        self.server.seen.append(self)
        self.server.waiting.put(self)
        self.finished.wait()

    do_PUT = do_POST = do_PATCH = do_GET  # noqa: N815

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in (headers | {"Transfer_Encoding": "chunked"}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        return self

    def send(self, content):
        data = content if isinstance(content, bytes) else json.dumps(content, separators=",:").encode() + b"\n"
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        return self

    def end(self):
        self.send(b"").finished.set()

    def answer(self, content, status=200, **headers):
        self.begin(status, **headers).send(content).end()

    def hang_up(self):
        self.close_connection = True
        self.finished.set()

    def log_message(self, *_):
        pass


class ScriptedApi(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.waiting, self.seen = queue.Queue(), []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def next(self):
        return self.waiting.get(timeout=PATIENCE_SECONDS)

    def handle_error(self, *_):
        """Clients hang up on faults, as they should."""

    def __exit__(self, *_):
        self.shutdown()
        for request in self.seen:
            request.hang_up()
        self.server_close()
