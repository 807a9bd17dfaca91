"""Model names, addresses and keys. Requests to the vendors' own addresses are only encoded, never sent."""

import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from agentcore.errors import InvalidInput
from agentcore.providers import KEY_VARIABLES, open_provider
from agentcore.providers.endpoint import Endpoint
from agentcore.providers.routes.route import Route
from tests.providers.harness import CHAT, CLAUDE, GPT, KEY, MODELS, Talk, provider_for, request_of, talking
from tests.support.server import ModelServer


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("", "PROVIDER:NAME, as in anthropic:"),
        ("claude-opus-5-5", "PROVIDER:NAME"),
        ("openai:", "PROVIDER:NAME"),
        ("antropic:x", "Did you mean 'anthropic'"),
        ("chat:x", "--base-url, as in http"),
    ],
)
def test_a_bad_model_is_explained(model, words):
    with pytest.raises(InvalidInput, match=words):
        open_provider(model, environ={})


@pytest.mark.parametrize(
    "url",
    [
        "localhost:80",
        "ftp://me:hunter2@h",
        "http://",
        "http://me:hunter2/x@h",
        "http://[::1",
        "http://a b",
        "http://h\n/x",
    ],
)
def test_a_bad_url_is_explained_and_not_shown(url):
    with pytest.raises(InvalidInput, match="as in http://") as caught:
        provider_for(CHAT, url)
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(
    ("model", "environ", "url"),
    [
        (CLAUDE, {}, "https://api.anthropic.com/v1/messages"),
        (CLAUDE, {"ANTHROPIC_BASE_URL": "http://[::1]:1/a/"}, "http://[::1]:1/a/v1/messages"),
        (CLAUDE, {"ANTHROPIC_BASE_URL": "http://box/a/v1/"}, "http://box/a/v1/messages"),
        ("groq:x", {"GROQ_BASE_URL": "http://box"}, "http://box/openai/v1/chat/completions"),
        ("groq:x", {"GROQ_BASE_URL": "http://box/openai/v1"}, "http://box/openai/v1/chat/completions"),
        (GPT, {"OPENAI_BASE_URL": ""}, "https://api.openai.com/v1/responses"),
        ("ollama:qwen3:8b", {"OLLAMA_HOST": "box"}, "http://box:11434/v1/chat/completions"),
        ("ollama:qwen3:8b", {"OLLAMA_HOST": "https://box/"}, "https://box/v1/chat/completions"),
    ],
)
def test_the_address(model, environ, url):
    assert open_provider(model, environ=environ).encode(request_of()).url == url


def test_a_name_may_hold_colons():
    assert provider_for("ollama:qwen3:8b").encode(request_of()).body.startswith(b'{"model":"qwen3:8b"')


@pytest.mark.parametrize("model", MODELS)
def test_a_missing_key_is_named_and_does_not_stop_a_preview(model):
    vendor = model.partition(":")[0]
    variable = f"{'AGENT' if vendor == 'chat' else vendor.upper()}_API_KEY"
    keyless = provider_for(model, api_key=None, environ={variable: " "})
    keyed = provider_for(model, api_key=None, environ={variable: f" {KEY}\r\n"})
    keyed.check()
    assert (keyed.secrets, keyless.secrets) == ((KEY,), ())
    assert variable in KEY_VARIABLES
    assert keyless.encode(request_of()).body == keyed.encode(request_of()).body
    assert KEY not in repr(keyed.encode(request_of()))
    if vendor in ("chat", "ollama"):
        keyless.check()
    else:
        with pytest.raises(InvalidInput, match=variable):
            keyless.check()


@pytest.mark.parametrize("key", ["hunter2\nx", "hunter2 x", "hunter2é"])
def test_an_illegal_key_is_refused_and_not_shown(key):
    with pytest.raises(InvalidInput, match="OPENAI_API_KEY") as caught:
        provider_for(GPT, api_key=None, environ={"OPENAI_API_KEY": key}).check()
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize(
    ("model", "key", "sent"),
    [
        (CLAUDE, KEY, {"authorization": f"Bearer {KEY}", "x-api-key": KEY}),
        (GPT, KEY, {"authorization": f"Bearer {KEY}"}),
        (CHAT, None, {}),
    ],
)
async def test_the_real_key_is_added_on_sending(model, key, sent):
    async with talking(model, ["Done."], api_key=key) as talk:
        await talk.step()
    headers = talk.server.requests[0].headers
    assert {name: headers[name] for name in headers.keys() & {"authorization", "x-api-key"}} == sent


async def test_credentials_in_a_url_are_sent_but_not_shown():
    with ModelServer(["Done."]) as server:
        url = server.base_url("chat").replace("//", "//me:hunter%402@") + "?key=sesame&api-version=1"
        talk = Talk(provider_for(CHAT, url, api_key=None))
        await talk.step()
        await talk.provider.aclose()

    assert server.requests[0].path == "/v1/chat/completions?key=sesame&api-version=1"
    assert server.requests[0].headers["authorization"] == "Basic bWU6aHVudGVyQDI="
    assert talk.wire.url == f"{server.base_url('chat')}/chat/completions?key=***&api-version=***"
    assert talk.wire.headers["authorization"] == "Basic ***"
    assert set(talk.provider.secrets) == {"hunter@2", "bWU6aHVudGVyQDI=", "sesame"}


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.example.com", "", True),
        ("api.example.com", "other.org, .EXAMPLE.com", False),
        ("api.example.com:8443", "example.com:8443", False),
        ("notexample.com", "example.com", True),
        ("api.example.com", "*", False),
        ("192.0.2.7", "192.0.2.0/24", False),
        ("192.0.2.7", "", True),
        ("localhost", "", False),
        ("127.0.0.2", "", False),
        ("[::1]", "", False),
    ],
)
def test_which_hosts_are_reached_through_the_proxy(host, no_proxy, proxied):
    environ = {"HTTPS_PROXY": "proxy.invalid:3128", "no_proxy": no_proxy}
    route = Route(api="chat", base=urlsplit(f"https://{host}/v1"), path="", key_variables=())
    proxy = Endpoint(route, None, environ, needs_key=False).proxy
    assert proxy == ("http://proxy.invalid:3128" if proxied else None)


def test_encoding_imports_neither_the_http_client_nor_other_adapters():
    code = """
import sys
from agentcore.contracts.provider import ModelRequest
from agentcore.providers import open_provider
open_provider("anthropic:x", environ={}).encode(ModelRequest(system="", tools=(), messages=()))
print(*sys.modules)
"""
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "agentcore.providers.anthropic" in modules
    assert not modules & {"h11", "anthropic", "agentcore.providers.chat", "agentcore.providers.responses"}
    assert not modules & {"botocore", "agentcore.providers.auth.cloud", "agentcore.providers.auth.workload"}
