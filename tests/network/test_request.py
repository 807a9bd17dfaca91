from contextlib import suppress

import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentcore.network.request import ProxyRequest
from agentcore.policy.hosts import Host

PIECES = [
    b"GET ",
    b"CONNECT ",
    b"http://",
    b"a.org",
    b"b.org",
    b":80",
    b"[",
    b"::1]",
    b"@",
    b"/",
    b"\\",
    b"#",
    b"?",
]
PIECES += [
    b" HTTP/1.1",
    b"\r\n",
    b"\n",
    b"\r",
    b"Host: b.org",
    b"Content-Length: 1",
    b"\0",
    b"\xff",
    b" ",
    b"%2f",
]


def parse(head):
    connection = h11.Connection(h11.SERVER)
    connection.receive_data(head)
    if not isinstance(request := connection.next_event(), h11.Request):
        raise ValueError("the head is incomplete")
    return ProxyRequest.of(request)


def encoded(request):
    return h11.Connection(h11.CLIENT).send(request)


def test_the_host_header_is_the_host_that_was_judged():
    request = parse(b"GET http://x@A.org:81/p?q HTTP/1.1\r\nHost: b.org\r\nAccept: */*\r\n\r\n")
    assert (
        encoded(request.forwarded(to_proxy=False))
        == b"GET /p?q HTTP/1.1\r\nHost: a.org:81\r\nAccept: */*\r\nConnection: close\r\n\r\n"
    )


@pytest.mark.parametrize(
    "head",
    [
        b"GET /relative HTTP/1.1",
        b"CONNECT a.org HTTP/1.1",
        b"GET ftp://a.org/ HTTP/1.1",
        b"POST http://a.org/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked",
        b"POST http://a.org/ HTTP/1.1\r\nContent-Length: -1",
        b"GET http://a.org/ HTTP/1.1\r\nA: b\nHost: c",
    ],
)
def test_what_is_unclear_is_refused(head):
    with pytest.raises((ValueError, h11.RemoteProtocolError)):
        parse(head + b"\r\nHost: a.org\r\n\r\n")


@given(
    st.sampled_from([b"", b"GET http://", b"CONNECT "]), *[st.lists(st.sampled_from(PIECES), max_size=6)] * 2
)
def test_what_is_passed_on_reads_as_what_was_judged(start, target, rest):
    request = None
    with suppress(ValueError, h11.RemoteProtocolError):
        request = parse(b"".join([start, *target, b" HTTP/1.0", *rest, b"\r\n\r\n"]))
    if request and request.is_tunnel:
        assert Host.parse(str(request.host)) == request.host
    elif request:
        assert parse(encoded(request.forwarded(to_proxy=True))) == request
