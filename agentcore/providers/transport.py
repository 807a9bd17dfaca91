"""One attempt at a streamed POST to a model's server, with its deadlines, limits and errors."""

import asyncio
import json
import ssl
from collections.abc import Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from ..contracts.provider import ReplyTimeout
from ..errors import ProviderError
from ..network.client import HTTP_ERRORS, Client
from ..network.response import Response
from ..network.upstream import proxy_url
from ..util.text import one_line
from .decoder import Decoder
from .failures import classify, not_a_stream

MAX_REPLY_BYTES = 128 << 20  # a delta takes some 300 bytes on the wire, and a reply may have 128,000
MAX_ERROR_BYTES = 64 << 10

_DRAIN_SECONDS = 0.25  # about what a new connection would cost
_ERROR_BODY_SECONDS = 5
_JSON_SECONDS = 30
_JSON_HEADERS = {"content-type": "application/json", "user-agent": "agentcore"}
_BAD_HOST = "The base URL's host, or the proxy's, is not valid."
_REQUEST_ID_HEADERS = (
    "request-id",
    "x-request-id",
    "x-amzn-requestid",
    "apim-request-id",
    "mistral-correlation-id",
    "x-generation-id",
)


class Transport:
    def __init__(self, origin: str, proxy: str | None, idle_timeout: float, reply_timeout: float) -> None:
        self._idle_timeout, self._reply_timeout = idle_timeout, reply_timeout
        self.loop = asyncio.get_running_loop()  # connections are of no use in any other
        try:
            self._client = Client(origin, proxy)
        except UnicodeError:
            raise ProviderError(_BAD_HOST, code="connection") from None
        except ValueError:
            problem = "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not a valid http or https URL."
            raise ProviderError(problem, code="connection") from None
        except OSError as error:
            problem = f"Cannot load the certificates in SSL_CERT_FILE or SSL_CERT_DIR: {error}"
            raise ProviderError(problem, code="connection") from None

    async def post(self, url: str, headers: dict[str, str], body: bytes, decoder: Decoder) -> None:
        """Feed the response to the decoder, up to its terminal marker or the end of the stream."""
        total, idle = asyncio.timeout(self._reply_timeout), asyncio.timeout(self._idle_timeout)
        try:
            async with total, idle, aclosing(await self.open("POST", url, headers, body)) as response:
                decoder.request_id = _request_id(response.headers)
                if response.is_success:
                    await self._read_reply(response, decoder, idle)
                # The outcome is known by now, and no deadline may change it.
                total.reschedule(None)
                idle.reschedule(None)
                if not response.is_success:
                    raise await _http_error(response)
                await _read_rest(response, _DRAIN_SECONDS)  # only a finished response frees its connection
        except TimeoutError:
            if total.expired():
                problem = f"The reply was not finished after {self._reply_timeout:g} s. Try a lower --effort."
            elif idle.expired():
                problem = f"The reply made no progress for {self._idle_timeout:g} s."
                problem += " If the model needs longer, raise --idle-timeout."
            else:
                raise
            raise ReplyTimeout(problem) from None

    async def aclose(self) -> None:
        await self._client.aclose()

    async def open(self, method: str, url: str, headers: Mapping[str, str], body: bytes) -> Response:
        with _connection_errors():
            return await self._client.send(method, url, headers, body)

    async def _read_reply(self, response: Response, decoder: Decoder, idle: asyncio.Timeout) -> None:
        size, start = 0, b""
        while chunk := await _read(response):
            if not decoder.started:
                start += chunk[: MAX_ERROR_BYTES - len(start)]
            size += len(chunk)
            if size > MAX_REPLY_BYTES:
                problem = f"The reply is larger than the limit of {MAX_REPLY_BYTES:,} bytes."
                raise ProviderError(problem, code="too_large")
            advanced = decoder.feed(chunk)
            if decoder.done:
                return
            if advanced:
                idle.reschedule(self.loop.time() + self._idle_timeout)
        # Only a body with no events is judged by its label: some servers mislabel a good stream.
        content_type = response.headers.get("content-type", "").partition(";")[0].lower()
        if not decoder.started and (content_type != "text/event-stream" or start.startswith((b"{", b"<"))):
            raise not_a_stream(start.decode(errors="replace"), content_type)


async def request_json(
    url: str, headers: Mapping[str, str], fields: Mapping[str, str] | None, environ: Mapping[str, str]
) -> Any:
    """POST these fields as JSON, or GET if there are none. Return the answer, or None if it is not JSON."""
    target = urlsplit(url)
    proxy = proxy_url(target.scheme, target.hostname or "", target.port, environ, skip_loopback=True)
    method, body = ("POST", json.dumps(fields).encode()) if fields else ("GET", b"")
    headers = {**_JSON_HEADERS, **headers}
    async with aclosing(Transport(url, proxy, _JSON_SECONDS, _JSON_SECONDS)) as transport:
        try:
            response = await asyncio.wait_for(transport.open(method, url, headers, body), _JSON_SECONDS)
        except TimeoutError:
            raise ReplyTimeout(f"{target.hostname} did not answer in {_JSON_SECONDS} s.") from None
        async with aclosing(response):
            if not response.is_success:
                raise await _http_error(response)
            answer = await _read_rest(response, _JSON_SECONDS)
    try:
        return json.loads(answer)
    except (ValueError, RecursionError):
        return None


def _request_id(headers: Mapping[str, str]) -> str | None:
    return next((one_line(headers[name], 200) for name in _REQUEST_ID_HEADERS if name in headers), None)


async def _read(response: Response) -> bytes:
    with _connection_errors():
        return await response.read()


async def _read_rest(response: Response, seconds: float) -> bytes:
    """Read as much as comes in the time given, up to the limit for an error's body."""
    data = bytearray()
    with suppress(TimeoutError, ProviderError):
        async with asyncio.timeout(seconds):
            while len(data) < MAX_ERROR_BYTES and (chunk := await _read(response)):
                data += chunk
    return bytes(data[:MAX_ERROR_BYTES])


async def _http_error(response: Response) -> Exception:
    if 300 <= response.status < 400:
        target = response.headers.get("location", "").partition("?")[0]
        problem = f"HTTP {response.status}: a redirect to '{target}', which the key must not follow."
        return ProviderError(f"{problem} Give the final address as the base URL.", code="redirect")
    body = await _read_rest(response, _ERROR_BODY_SECONDS)
    return classify(body.decode(errors="replace"), response.status, response.headers)


@contextmanager
def _connection_errors() -> Iterator[None]:
    try:
        yield
    except UnicodeError:  # from the look-up, for a name with an empty or overlong part
        raise ProviderError(_BAD_HOST, code="connection") from None
    except ssl.SSLCertVerificationError as error:
        problem = f"The server's certificate is not trusted: {error}. SSL_CERT_FILE names others to trust."
        raise ProviderError(problem, code="connection") from None
    except HTTP_ERRORS as error:
        reason = str(error) or type(error).__name__
        problem = f"The connection failed: {reason}. Check the base URL, and any proxy."
        raise ProviderError(problem, code="connection", retryable=True) from None
