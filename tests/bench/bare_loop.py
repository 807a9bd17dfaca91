"""The least that does the job: Chat Completions and `bash -c`, with no policy, sandbox or transcript.

Usage: bare_loop.py BASE_URL TASK
"""

import json
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

PARAMETERS = {"type": "object", "properties": {"command": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": PARAMETERS}}]


def read_reply(response):
    text, call = "", None
    for line in response.read().splitlines():
        for choice in json.loads(line[6:])["choices"] if line.startswith(b"data: {") else ():
            text += choice["delta"].get("content", "")
            for fragment in choice["delta"].get("tool_calls", ()):
                if call:
                    call["function"]["arguments"] += fragment["function"]["arguments"]
                else:
                    call = fragment
    return text, call


def run_command(call):
    command = json.loads(call["function"]["arguments"])["command"]
    done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout.decode()


def main(base_url, task):
    url = urlsplit(base_url)
    connection = HTTPConnection(url.netloc)
    messages = [{"role": "user", "content": task}]
    while True:
        body = json.dumps({"model": "bench", "stream": True, "tools": TOOLS, "messages": messages})
        connection.request("POST", f"{url.path}/chat/completions", body.encode())
        text, call = read_reply(connection.getresponse())
        if not call:
            return text
        messages.append({"role": "assistant", "content": text, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": run_command(call)})


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
