"""What a server's error means: whether to retry, to shrink the request, or to tell the operator.

Status, type and code decide. Wording is read only where vendors give nothing else to go by.
"""

import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..errors import ContextOverflow, ProviderError
from ..util.lazy_regex import lazy_regex
from .waits import named_wait

_TEMPORARY = frozenset({"rate_limit", "overloaded", "server_error", "timeout", "conflict", "bad_generation"})

# In order of precedence: a quota error may be labelled as a rate limit too.
_CODES_BY_LABEL = {
    "context": {
        "context_length_exceeded",
        "context_window_exceeded",
        "exceed_context_size_error",
        "invalid_request_prompt_too_long",
        "request_too_large",
    },
    "quota": {
        "billing_error",
        "contract_spend_limit_reached",
        "credit_balance_exhausted",
        "enforced_spend_limit_reached",
        "insufficient_quota",
        "organization_spend_limit_exceeded",
        "organization_usage_limit_exceeded",
        "project_spend_limit_exceeded",
    },
    "auth": {"authentication_error", "invalid_api_key", "permission_error"},
    "rate_limit": {
        "rate_limit_error",
        "rate_limit_exceeded",
        "resource_exhausted",
        "slow_down",
        "throttlingexception",
        "too_many_requests",
    },
    "overloaded": {"overloaded_error", "server_is_overloaded", "serviceunavailableexception", "unavailable"},
    "timeout": {"timeout_error", "modeltimeoutexception"},
    "bad_generation": {"tool_use_failed"},  # the model's own slip, which another sample may not repeat
}

_CODES_BY_STATUS = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "not_found",
    408: "timeout",
    409: "conflict",
    429: "rate_limit",
    503: "overloaded",
    504: "timeout",
    529: "overloaded",
}

_CODES_BY_WORDING = {
    "context": r"(prompt|input) (is )?too long|maximum (context|prompt) length|input tokens exceeded"
    r"|reduce the length of the messages|too large for model with|context.?(window|length).?exceed"
    r"|input token count.{0,40}(exceeds the maximum|only supports up to)|maximum allowed input length"
    r"|(exceed(s|ed)?|longer than|greater than) (the )?(model'?s )?(available |max )?context"
    r"|`inputs` tokens \+ `max_new_tokens`|exceeded model token limit|range of input length should be",
    "quota": r"credit balance is too low",
    "auth": r"incorrect api key|api key not valid",
    "bad_request": r"requires --jinja|image input is not supported",  # llama.cpp says 500 for these
}

# Inside a stream there is no status, so these labels are all that says that the request is at fault.
_REQUEST_LABELS = lazy_regex(r"invalid|validation|not_found|policy|image|mismatch|unsupported")
# A gateway may pass an overload on as a plain server error, with only these words left of it.
_OVERLOAD_WORDING = lazy_regex(r"overloaded|(over|no|at).capacity", re.IGNORECASE)


class TokenRefused(ProviderError):
    """The server does not accept the credentials, which may only have expired."""


class _Report(NamedTuple):
    message: str
    labels: frozenset[str] = frozenset()
    status: int | None = None


def classify(
    body: str, status: int | None = None, headers: Mapping[str, str] | None = None
) -> ProviderError | ContextOverflow:
    """Turn a response's body into a typed error. An error event inside a stream has no status."""
    headers = headers or {}
    report = _read_report(body, headers)
    code = _code(report, status or report.status)
    message = f"HTTP {status}: {report.message}" if status else report.message
    if code == "context":
        return ContextOverflow(message)
    advice = {"true": True, "false": False}.get(headers.get("x-should-retry", ""), code in _TEMPORARY)
    retryable = advice and code != "quota"
    # AWS and Google answer an expired token with 403 or 400.
    has_expired = status in (400, 403) and re.search(r"(?i)(token|key).{0,40}expired|expired.?token", body)
    if status == 401 or has_expired:
        return TokenRefused(message, code="auth", retryable=retryable)
    return ProviderError(message, code=code, retryable=retryable, retry_after=named_wait(headers, body))


def bad_stream(problem: str) -> ProviderError:
    return ProviderError(f"The stream is garbled: {problem}", code="bad_stream", retryable=True)


def bad_ending(problem: str) -> ProviderError:
    """Return the error for a reply that ended in a way that is not known to be good."""
    return ProviderError(f"The reply is not complete: {problem}.", code="bad_ending", retryable=True)


def not_a_stream(body: str, content_type: str) -> ProviderError | ContextOverflow:
    """Return the error for a successful response that holds no events."""
    if _document(body).get("error"):
        return classify(body)
    fix = "The server must support `stream: true`." if "json" in content_type else "Check the base URL."
    problem = f"The server answered with {content_type or 'no content type'} instead of an event stream."
    return ProviderError(f"{problem} {fix} It said: {_plain_body(body)}", code="not_a_stream")


def _code(report: _Report, status: int | None) -> str:
    if status == 413:  # even when labelled as a rate limit, no wait makes such a request fit
        return "context"
    for code, labels in _CODES_BY_LABEL.items():
        if labels & report.labels:
            return code
    if status in _CODES_BY_STATUS:
        return _CODES_BY_STATUS[status]
    for code, wording in _CODES_BY_WORDING.items():
        if re.search(wording, report.message, re.IGNORECASE):
            return code
    if (status < 500) if status else any(map(_REQUEST_LABELS.search, report.labels)):
        return "bad_request"
    is_overloaded = any(map(_OVERLOAD_WORDING.search, (report.message, *report.labels)))
    return "overloaded" if is_overloaded else "server_error"


def _document(body: str) -> dict[str, Any]:
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return _mapping(data[0] if isinstance(data, list) and data else data)  # Gemini wraps it in a list


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _read_report(body: str, headers: Mapping[str, str]) -> _Report:
    outer = _document(body)
    error = _mapping(outer.get("error")) or outer
    wordings = (
        error.get("message"),
        error.get("Message"),
        error.get("error_description"),
        error.get("error"),
        error.get("detail"),
    )
    message = next((text for text in wordings if text and isinstance(text, str)), None) or _plain_body(body)
    if isinstance(upstream := _mapping(error.get("metadata")).get("raw"), str):  # OpenRouter's real reason
        message = f"{message}: {upstream}"
    if isinstance(field := error.get("param"), str) and field not in message:
        message = f"{message} (param: '{field}')"
    marks = [error.get(key) for key in ("type", "code", "status", "status_code")]
    marks.append(_mapping(error.get("details")).get("error_code"))
    marks.append(headers.get("x-amzn-errortype", "").partition(":")[0])
    return _Report(
        message,
        frozenset(mark.lower() for mark in marks if mark and isinstance(mark, str)),
        next((int(str(mark)) for mark in marks if re.fullmatch("[45][0-9][0-9]", str(mark))), None),
    )


def _plain_body(body: str) -> str:
    """Return a body that is not JSON as a message. Of a proxy's error page, the title is enough."""
    title = re.search(r"<title>([^<]+)", body, re.IGNORECASE)
    return (title[1] if title else body).strip() or "(no message)"
