"""A model behind HTTP: an adapter, an endpoint and the transport, put together."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import TYPE_CHECKING

from ..contracts.provider import ModelRequest, OnDelta, Provider, Reply, RequestAdjusted, WireRequest
from ..errors import ContextOverflow, ProviderError
from ..messages import Usage
from ..util.text import one_line, plain
from .adapter import Adapter
from .auth.credentials import Token
from .endpoint import Endpoint
from .failures import TokenRefused
from .history import body_of
from .vendors import Api

if TYPE_CHECKING:
    from .transport import Transport

_MAX_MESSAGE_LENGTH = 1000
_MAX_RENEWALS = 4  # for one request, which in a batch may meet tokens that other jobs have used up
_MAY_NAME_A_FIELD = ("bad_request", "server_error", "context")


class RemoteProvider(Provider):
    def __init__(
        self, adapter: Adapter, endpoint: Endpoint, idle_timeout: float, reply_timeout: float
    ) -> None:
        self.model, self.listed_as = adapter.model.full_name, adapter.model.listed_as
        self.secrets, self.credential_inputs = endpoint.secrets, endpoint.inputs
        self.takes_images = adapter.takes_images
        self.context_window = adapter.context_window
        self._adapter, self._endpoint = adapter, endpoint
        self._timeouts = idle_timeout, reply_timeout
        self._transport: Transport | None = None
        self._checked = False

    def check(self) -> None:
        if not self._checked:
            self._endpoint.check()
            self._checked = True

    def signed_in(self, workspace: str, hide: Callable[[str], None]) -> AbstractAsyncContextManager[None]:
        credentials = self._endpoint.credentials
        return credentials.signed_in(workspace, hide) if credentials else nullcontext()

    def cost(self, usage: Usage) -> float | None:
        price = self._adapter.model.config.price
        return price.of(usage) if price else None

    def output_reserve(self, request: ModelRequest) -> int:
        return self._adapter.output_reserve(request)

    def encode(self, request: ModelRequest) -> WireRequest:
        body, endpoint = body_of(request, self.model, self._adapter), self._endpoint
        return WireRequest(
            "POST", endpoint.shown_url(), endpoint.shown_headers(), body.content(), body.sha256()
        )

    async def send(self, request: ModelRequest, wire: WireRequest, on_delta: OnDelta) -> Reply:
        self.check()
        try:
            return await self._send_with_a_valid_token(request, wire, on_delta)
        except (ProviderError, ContextOverflow) as error:
            advice = self._adjust(request, wire, error)
            # The server's words may echo a key, drive a terminal or run on for pages.
            words = one_line(self._endpoint.redact(plain(error.message)), _MAX_MESSAGE_LENGTH)
            error.message = f"{wire.url}: {words}"
            error.args = (error.message,)
            if advice is None:
                raise
            raise RequestAdjusted(error, advice) from None

    def warm_up(self) -> None:
        with suppress(ProviderError):  # `send` will raise it
            self._connect()

    async def aclose(self) -> None:
        transport, self._transport = self._transport, None
        if transport is not None and transport.loop is asyncio.get_running_loop():
            await transport.aclose()

    async def _send_with_a_valid_token(
        self, request: ModelRequest, wire: WireRequest, on_delta: OnDelta
    ) -> Reply:
        """After a 401, renew the token and send again. A token that is refused while it is new ends that."""
        credentials = self._endpoint.credentials
        if credentials is None:
            return await self._post(request, wire, on_delta, None)
        renewals = 0
        while True:
            token, is_new = await credentials.get()
            try:
                return await self._post(request, wire, on_delta, token)
            except TokenRefused:
                credentials.discard(token)
                if (renewals and is_new) or renewals == _MAX_RENEWALS:
                    raise
                renewals += 1

    async def _post(
        self, request: ModelRequest, wire: WireRequest, on_delta: OnDelta, token: Token | None
    ) -> Reply:
        endpoint, decoder = self._endpoint, self._adapter.decoder(request, on_delta)
        if endpoint.route.framing == "aws":
            from .aws_event_stream import FrameParser

            decoder.parser = FrameParser()
        try:
            url, headers = endpoint.url(token), endpoint.headers(wire.headers, token, wire.body)
            await self._connect().post(url, headers, wire.body, decoder)
            body = body_of(request, self.model, self._adapter)
            reply = decoder.finish(self.model, body.call_ids)
        except (ProviderError, ContextOverflow) as error:
            error.request_id = decoder.request_id
            raise
        return Reply(body.aliases.from_wire(reply.message), reply.usage, decoder.request_id)

    def _adjust(
        self, request: ModelRequest, wire: WireRequest, error: ProviderError | ContextOverflow
    ) -> str | None:
        """If the error refuses an optional field, stop sending it, and say what changes."""
        if error.code not in _MAY_NAME_A_FIELD:
            return None
        refusals, body = self._adapter.refusals, body_of(request, self.model, self._adapter)
        if refusals.changes and body.sha256() != wire.sha256:  # another conversation met the refusal first
            return refusals.changes[-1].describe()
        change = refusals.learn(body.head, error, cap_is_ours=request.max_output_tokens is None)
        return change.describe() if change else None

    def _connect(self) -> "Transport":
        from .transport import Transport  # a preview never needs it

        if self._transport is None or self._transport.loop is not asyncio.get_running_loop():
            self._transport = Transport(self._endpoint.origin, self._endpoint.proxy, *self._timeouts)
        return self._transport


def adapter_class(api: Api) -> type[Adapter]:
    """Import the adapter for one API, and no other."""
    match api:
        case "messages":
            from .anthropic import MessagesAdapter

            return MessagesAdapter
        case "responses":
            from .responses import ResponsesAdapter

            return ResponsesAdapter
        case "chat":
            from .chat import ChatAdapter

            return ChatAdapter
