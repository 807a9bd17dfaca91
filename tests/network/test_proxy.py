"""The proxy between real sockets on loopback."""

import asyncio
import socket
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest

from agentcore.network.proxy import Proxy
from agentcore.network.route import Route
from agentcore.policy.rules import Decision


@asynccontextmanager
async def proxied(answer, until, *, upstream=False):
    """Give a function that sends bytes through the proxy, and the list of what the server received."""
    received = []

    async def serve(reader, writer):
        received.append(await reader.readuntil(until))
        writer.write(answer)
        writer.write_eof()
        received[-1] += await reader.read()
        writer.close()

    async def route(host, scheme):
        if host.name != "allowed.test":
            return Decision("deny", "net", str(host))
        return Route(["127.0.0.1"], urlsplit(f"http://127.0.0.1:{port}") if upstream else None)

    async def exchange(data):
        reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
        writer.write(data.replace(b"PORT", b"%d" % port))
        reply = await reader.read()
        writer.close()
        return reply

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        with socket.create_server(("127.0.0.1", 0)) as listener:
            proxy = Proxy(listener, route)
            yield exchange, received
            await proxy.close()


@pytest.mark.parametrize(
    "body", [b"Content-Length: 3\r\n\r\nend", b"Transfer-Encoding: chunked\r\n\r\n3\r\nend\r\n0\r\n\r\n"]
)
async def test_one_body_is_passed_on_and_nothing_after_it(body):
    second = b"GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
    async with proxied(b"the answer", body[-5:]) as (exchange, received):
        reply = await exchange(b"POST http://allowed.test:PORT/ HTTP/1.1\r\nHost: x\r\n" + body + second)
    assert reply == b"the answer"
    assert received[0].endswith(body.partition(b"\r\n\r\n")[2]) and b"other.test" not in received[0]


async def test_a_tunnel_keeps_the_bytes_that_came_with_its_head():
    async with proxied(b"pong", b"ping") as (exchange, received):
        reply = await exchange(b"CONNECT allowed.test:PORT HTTP/1.0\r\n\r\nping")
    assert reply == b"HTTP/1.1 200 Connection established\r\n\r\npong" and received == [b"ping"]


@pytest.mark.parametrize(
    ("answer", "status", "ending"),
    [
        (b"HTTP/1.0 200 OK\r\n\r\nbanner", b"200", b"\r\n\r\nbanner"),
        (b"HTTP/1.1 407 Who\r\n\r\n", b"502", b"407 Who\n"),
        (b"nonsense\r\n\r\n", b"502", b"nonsense')\n"),
    ],
)
async def test_an_upstream_proxy_answers_connect(answer, status, ending):
    async with proxied(answer, b"\r\n\r\n", upstream=True) as (exchange, _):
        reply = await exchange(b"CONNECT allowed.test:443 HTTP/1.0\r\n\r\n")
    assert reply.split()[1] == status and reply.endswith(ending)


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET http://other.test:PORT/ HTTP/1.0", b"403"),
        (b"HEAD http://other.test:PORT/ HTTP/1.0", b"403"),
        (b"CONNECT other.test:PORT HTTP/1.0", b"403"),
        (b"GET http://allowed.test:PORT/ HTTP/1.0\r\nContent-Length: x", b"400"),
        (b"\x16\x03\x01", b"400"),
    ],
)
async def test_a_refused_request_reaches_nobody(head, status):
    async with proxied(b"", b"\n") as (exchange, received):
        reply = await exchange(head + b"\r\n\r\n")
    assert reply.split()[1] == status and received == []
