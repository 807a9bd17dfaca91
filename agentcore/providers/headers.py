"""The operator's own request headers: `--header`, and the variables that the vendors' SDKs read."""

from collections.abc import Iterable, Iterator, Mapping

from ..errors import InvalidInput
from ..util.lazy_regex import lazy_regex
from .vendors import Api

_LIST_VARIABLES = {"messages": "ANTHROPIC_CUSTOM_HEADERS", "responses": "OPENAI_CUSTOM_HEADERS"}
_OPENAI_VARIABLES = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
HEADER_VARIABLES = ("AGENT_HEADER", *_LIST_VARIABLES.values())
KEY_HEADERS = ("authorization", "x-api-key", "api-key")

_NAME = lazy_regex(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_FRAMING = ("content-length", "transfer-encoding")
_SECRET_NAME = lazy_regex(r"key|token|secret|sig|pass|auth|cookie")
_LABEL = lazy_regex(r"[A-Za-z]{1,15}(?:[ _./-][A-Za-z]{1,15})*|\d+")
_PUBLIC = ("anthropic-beta", "anthropic-version", "accept", "content-type", "user-agent", "http-referer")


def parse_headers(given: Mapping[str, str] | Iterable[str], origin: str) -> dict[str, str]:
    """Check headers, given as a mapping or as `NAME: VALUE` lines. Names come back in lower case.

    No error shows what was given, since it may be a secret.
    """
    if isinstance(given, Mapping):
        given = [f"{name}: {value}" for name, value in given.items()]
    headers = {}
    for number, line in enumerate([given] if isinstance(given, str) else given, 1):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (colon and _NAME.fullmatch(name)):
            raise InvalidInput(f"{origin}: header {number} is not written as 'NAME: VALUE'.")
        if not value:
            raise InvalidInput(f"{origin}: {name} has no value. If it comes from a variable, set that.")
        if not (value.isascii() and value.isprintable()):
            raise InvalidInput(f"{origin}: the value of {name} must be one line of ASCII. Encode the rest.")
        if name.lower() in _FRAMING:
            raise InvalidInput(f"{origin}: {name} follows from the request's body. Leave it out.")
        headers[name.lower()] = value
    return headers


def headers_from_variables(api: Api, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the headers that this API's own SDK would take from the environment."""
    headers: dict[str, str] = {}
    if api == "responses":
        for name, variable in _OPENAI_VARIABLES.items():
            if value := environ.get(variable, "").strip():
                headers |= parse_headers({name: value}, variable)
    if variable := _LIST_VARIABLES.get(api, ""):
        headers |= parse_headers(filter(str.strip, environ.get(variable, "").split("\n")), variable)
    return headers


def secret_values(headers: Mapping[str, str], environ: Mapping[str, str]) -> Iterator[str]:
    """Yield the values to redact wherever they appear.

    A label, as in `X-Env: production` or `X-Repo: $GITHUB_REPOSITORY`, is left out: redacting it would garble
    the files that the model reads. It is still masked where a request or a server's error is shown.
    """
    about_the_job = {value for name, value in environ.items() if name.startswith(("GITHUB_", "CI_"))}
    for name, value in headers.items():
        if _SECRET_NAME.search(name) or "secret" in value.lower():
            yield from (value, value.rpartition(" ")[2])  # also without a scheme such as "Bearer"
        elif name not in _PUBLIC and value not in about_the_job and not _LABEL.fullmatch(value):
            yield value
