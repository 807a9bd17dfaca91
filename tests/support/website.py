"""A web server of the test's own, which also stands in for an upstream proxy."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Website:
    """`pages` maps a path to its bytes, or to `(status, headers, bytes)`."""

    def __init__(self, pages=None):
        self.pages, self.requests = pages or {}, []
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                site.requests.append((self.command, self.path, self.headers, body))
                page = site.pages.get(self.path, (404, {}, b"missing"))
                status, headers, content = page if isinstance(page, tuple) else (200, {}, page)
                self.send_response(status)
                for name, value in ({"Content-Length": len(content)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_CONNECT = answer

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"

    @property
    def paths(self):
        return [path for _, path, _, _ in self.requests]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
