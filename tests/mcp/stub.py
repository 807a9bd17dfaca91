"""An MCP server on the standard library alone, which starts at once. Its one argument is JSON options."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

MODERN = "2026-07-28"
PIXEL = base64.b64encode(
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"
).decode()


def tool(name, **schema):
    return {"name": name, "description": f"The tool {name}.", "inputSchema": schema or {"type": "object"}}


TOOLS = [
    tool("echo", type="object", properties={"text": {"type": "string"}}, required=["text"]),
    *map(tool, ("give", "surroundings", "hang", "die")),
]


def answer(message, options):
    """None where there is to be no answer."""
    method, params = message["method"], message.get("params") or {}
    if "id" not in message or options.get("mute") or params.get("name") == "hang":
        return None
    modern = options.get("modern")
    if method == "server/discover" and modern:
        result = {"supportedVersions": [MODERN], "capabilities": {"tools": {}}}
    elif method == "initialize" and not modern:
        info = {"name": "stub", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "tools/list":
        tools, page = options.get("tools", TOOLS), len(params["cursor"]) + 1 if "cursor" in params else 0
        result = {"tools": tools[2 * page : 2 * page + 2]}
        if tools[2 * page + 2 :]:
            result["nextCursor"] = "+" * page  # so the first is empty
    elif method == "tools/call":
        result = call(params["name"], params.get("arguments", {}))
    else:
        return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Not known"}}
    stamp = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if modern else {}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result | stamp}


def call(name, arguments):
    if name == "give":
        return arguments
    if name == "die":
        sys.exit("out of memory")
    if name == "surroundings":
        arguments = {"env": dict(os.environ), "cwd": os.getcwd(), "pid": os.getpid()}
    return {"content": [{"type": "text", "text": json.dumps({"tool": name, **arguments})}]}


@contextmanager
def over_http(token, **options):
    """Gives the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = answer(message, options)
            status = 401 if self.headers["Authorization"] != f"Bearer {token}" else 200 if reply else 202
            body = json.dumps(reply).encode() if status == 200 else b""
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/mcp"
        finally:
            server.shutdown()


def over_stdio(options):
    log = Path(options["log"])
    log.touch()
    if options.get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(100)", log])
    sys.stderr.write("chatter\n" * (options.get("noise", 0) // 8))
    if "banner" in options:
        print(options["banner"], flush=True)
    if "fail" in options:
        sys.exit(options["fail"])
    while not os.path.exists(options.get("after", "/")):
        time.sleep(0.01)
    for line in sys.stdin:
        with log.open("a") as file:
            file.write(line)
        if reply := answer(json.loads(line), options):
            print(json.dumps(reply), flush=True)
    if options.get("stubborn"):
        helper.wait()


if __name__ == "__main__":
    over_stdio(json.loads(sys.argv[1]))
