"""The model's HTTP client, on real sockets. Where httpx2 can say what is right, it is the oracle."""

import asyncio
import gzip
import os
import re
import ssl
import time
import zlib
from contextlib import aclosing, asynccontextmanager, closing, suppress
from types import SimpleNamespace

import httpx2
import pytest
import trustme

from agentcore.network.client import HTTP_ERRORS, Client

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"Content-Length: 5\r\n\r\nhello"


def encoded(name, body):
    return OK + b"Content-Encoding: %b\r\nContent-Length: %d\r\n\r\n%b" % (name, len(body), body)


@asynccontextmanager
async def listening(handle, tls=None):
    handlers = []

    async def handle_and_close(reader, writer):
        handlers.append(asyncio.current_task())
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            await handle(reader, writer)

    async with await asyncio.start_server(handle_and_close, "127.0.0.1", 0, ssl=tls) as server:
        yield server.sockets[0].getsockname()[1]
        await asyncio.wait_for(asyncio.gather(*handlers), 30)  # so the client has left no connection open


@asynccontextmanager
async def serving(answer, *, keep_open=True, tls=None):
    """Gives `answer` to each request, and notes the connections and the requests."""
    seen = SimpleNamespace(connections=[], requests=[])

    async def handle(reader, writer):
        seen.connections.append(writer)
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"Content-Length: (\d+)", head)
            seen.requests.append(head + await reader.readexactly(int(length[1]) if length else 0))
            writer.write(answer)
            if not keep_open:
                return

    async with listening(handle, tls) as seen.port:
        seen.url = f"{'https' if tls else 'http'}://127.0.0.1:{seen.port}"
        yield seen


def tunnel_to(port):
    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)

    async def tunnel(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(OK + b"\r\n")
        target = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, target[1]), copy(target[0], writer))

    return tunnel


async def fetch(client, url, method="POST", headers=(), body=b"{}"):
    async with aclosing(await client.send(method, url, dict(headers), body)) as response:
        content = b""
        while part := await response.read():
            content += part
        return response.status, content


async def ours(url, proxy=None, **request):
    async with aclosing(Client(url, proxy)) as client:
        return await fetch(client, url, **request)


async def theirs(url, proxy=None, method="POST", headers=(), body=b"{}"):
    async with httpx2.AsyncHTTPTransport(proxy=proxy, verify=False) as transport:
        request = httpx2.Request(method, url, headers=headers, content=body)
        response = await transport.handle_async_request(request)
        return response.status_code, await response.aread()


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """A server's context for 127.0.0.1 and models.invalid, from an authority that the client trusts."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "models.invalid").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return context


@pytest.mark.parametrize(
    "url",
    [
        "http://models.invalid",
        "http://MODELS.invalid:80/v1?api-version=1&x=a%2Fb",
        "http://models.invalid:8080/model/arn%3Aaws:1/m@2/invoke",
        "http://models.invalid/a/../v1/./x^y?z={1}|[2]",
        "http://straße.invalid/modèle?q=é",
    ],
)
@pytest.mark.parametrize("request_", [{}, {"method": "GET", "body": b""}, {"headers": {"x-key": "a b"}}])
async def test_a_proxy_gets_the_request_that_httpx2_sends(url, request_):
    async with serving(HELLO) as proxy:
        for send in (ours, theirs):
            await send(url, proxy.url.replace("//", "//me:p%40ss@"), **request_)
    sent, expected = (sorted(each.split(b"\r\n")) for each in proxy.requests)
    assert sent == expected


async def test_an_ipv6_address_keeps_its_brackets():
    async with serving(HELLO) as proxy:
        await ours("http://[2001:db8::1]:8000/v1", proxy.url)
    assert proxy.requests[0].startswith(
        b"POST http://[2001:db8::1]:8000/v1 HTTP/1.1\r\nHost: [2001:db8::1]:8000\r\n"
    )


async def test_a_server_gets_the_request_that_httpx2_sends():
    async with serving(HELLO) as server:
        for headers in ({"x-key": "a"}, {"host": "models.invalid"}):
            for send in (ours, theirs):
                await send(f"{server.url}/v1?a=b", headers=headers)
    first, expected_first, second, expected_second = (sorted(each.split(b"\r\n")) for each in server.requests)
    assert (first, second) == (expected_first, expected_second)


@pytest.mark.parametrize(
    "answer",
    [
        HELLO,
        OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\nTrailer: x\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nhello",
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" + HELLO,
        b"HTTP/1.1 204 No Content\r\n\r\n",
        b"HTTP/1.1 503 \r\nX-Odd: \xff\r\nContent-Length: 2\r\n\r\nno",
        encoded(b"gzip", gzip.compress(b"hello" * 100_000, mtime=0)),
        encoded(b"deflate", zlib.compress(b"hello")),
        encoded(b"gzip\r\nContent-Encoding: identity", gzip.compress(b"hello", mtime=0)),
    ],
    ids=["sized", "chunked", "until closed", "interim", "empty", "odd head", "gzip", "deflate", "two"],
)
async def test_a_response_is_read_as_httpx2_reads_it(answer):
    async with serving(answer, keep_open=False) as server:
        assert await ours(server.url) == await theirs(server.url)


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"SSH-2.0\r\n\r\n",
        OK + b"Content-Len",
        HELLO[:-1],
        OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n",
        OK + b"X: " + b"x" * 300_000 + b"\r\n\r\n",
        encoded(b"gzip", b"hello"),
    ],
    ids=["nothing", "not HTTP", "cut head", "cut body", "no last chunk", "endless head", "not gzip"],
)
async def test_a_response_that_httpx2_refuses_is_refused(answer):
    async with serving(answer, keep_open=False) as server:
        with pytest.raises(httpx2.HTTPError):
            await theirs(server.url)
        with pytest.raises(HTTP_ERRORS):
            await ours(server.url)


@pytest.mark.parametrize(
    ("answer", "connections"),
    [(HELLO, 1), (HELLO.replace(OK, OK + b"Connection: close\r\n"), 3), (HELLO + b"stray", 3)],
    ids=["finished", "told to close", "stray bytes"],
)
async def test_only_a_cleanly_finished_connection_is_used_again(answer, connections):
    async with serving(answer) as server, aclosing(Client(server.url)) as client:
        assert [await fetch(client, server.url) for _ in range(3)] == [(200, b"hello")] * 3
    assert len(server.connections) == connections


async def test_the_rest_of_an_abandoned_response_is_not_taken_for_the_next():
    async with serving(HELLO) as server, aclosing(Client(server.url)) as client:
        await (await client.send("POST", server.url, {}, b"")).aclose()
        assert await fetch(client, server.url) == (200, b"hello")
    assert len(server.connections) == 2


@pytest.mark.parametrize("secure", [False, True])
@pytest.mark.parametrize("last_words", [b"", b"HTTP/1.1 408 Timeout\r\n\r\n"])
@pytest.mark.parametrize("loop_has_seen_it", [False, True])
async def test_a_connection_that_the_server_closed_while_idle_is_replaced(
    tls, secure, last_words, loop_has_seen_it
):
    async with serving(HELLO, tls=tls if secure else None) as server, aclosing(Client(server.url)) as client:
        await fetch(client, server.url)
        server.connections[0].write(last_words)
        server.connections[0].close()
        await asyncio.sleep(0.05 if loop_has_seen_it else 0)
        time.sleep(0.01)
        assert await fetch(client, server.url) == (200, b"hello")
    assert len(server.connections) == 2


@pytest.mark.parametrize("secure", [False, True])
async def test_what_a_server_says_on_an_idle_connection_is_not_taken_for_the_next_response(tls, secure):
    async with serving(HELLO, tls=tls if secure else None) as server, aclosing(Client(server.url)) as client:
        await fetch(client, server.url)
        server.connections[0].write(b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n")
        await asyncio.sleep(0.05)
        assert await fetch(client, server.url) == (200, b"hello")


@pytest.mark.parametrize("hangs_up", [False, True])
async def test_a_refusal_that_comes_before_the_upload_has_ended_is_read(hangs_up):
    answered = asyncio.Event()

    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 3\r\n\r\nbig")
        if not hangs_up:
            await answered.wait()

    async with listening(refuse) as port:
        assert await ours(f"http://127.0.0.1:{port}", body=b"x" * 30_000_000) == (413, b"big")
        answered.set()


@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
@pytest.mark.parametrize("host", ["models.invalid", "other.invalid"])
async def test_a_tunnel_carries_a_request_only_to_the_host_that_the_certificate_names(
    tls, proxy_scheme, host
):
    async with (
        serving(HELLO, tls=tls) as server,
        listening(tunnel_to(server.port), tls if proxy_scheme == "https" else None) as port,
    ):
        sending = ours(f"https://{host}/v1", f"{proxy_scheme}://me:pass@127.0.0.1:{port}")
        if host == "models.invalid":
            assert await sending == (200, b"hello")
            assert server.requests == [
                b"POST /v1 HTTP/1.1\r\nHost: models.invalid\r\nContent-Length: 2\r\n\r\n{}"
            ]
        else:
            with pytest.raises(ssl.SSLCertVerificationError):
                await sending
            assert server.requests == []


@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
async def test_a_damaged_record_in_a_tunnel_is_an_error_of_the_connection(tls, proxy_scheme, caplog):
    async def answer(reader, writer):
        await reader.readuntil(b"{}")
        writer.write(HELLO[:-1])
        os.write(writer.get_extra_info("socket").fileno(), b"\x17\x03\x03\x00\x20" + b"x" * 32)
        await reader.read()

    async with (
        listening(answer, tls) as target,
        listening(tunnel_to(target), tls if proxy_scheme == "https" else None) as port,
    ):
        with pytest.raises(ssl.SSLError):
            await ours("https://models.invalid/v1", f"{proxy_scheme}://127.0.0.1:{port}")
    assert caplog.records == []


async def test_a_refused_tunnel_is_sent_nothing_more():
    async with serving(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n") as proxy:
        with pytest.raises(ConnectionError, match="407 Who"):
            await ours("https://models.invalid/v1", proxy.url, headers={"x-key": "secret"})
    assert proxy.requests == [b"CONNECT models.invalid:443 HTTP/1.1\r\nHost: models.invalid:443\r\n\r\n"]
