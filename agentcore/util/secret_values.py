"""Telling which values are secrets, by the name that each came under and by what it looks like.

Redacting an ordinary word garbles every file and answer that holds it, so that mistake has a cost too.
"""

import os
import re

from .lazy_regex import lazy_regex

MIN_SECRET_LENGTH = 8  # shorter values are ordinary words too often

_PASSWORD_NAME = lazy_regex(
    r"(?:PASSWORD|PASSWD|PASSPHRASE|(?:^|_|SSH|DB)PASS)(?:_?\d+|_(?:PROD|PRODUCTION|STAGING|DEV|TEST))?$"
    r"|_PWD$|^REDISCLI_AUTH$",
    re.I,
)
_SECRET_NAME = lazy_regex(
    r"(?:(?:^|_)(?:(?:API|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER)_?KEY|TOKEN|SECRET|PAT|JWT|AUTHORIZATION"
    r"|COOKIE$)|PASSWORD|PASSWD|PASSPHRASE)(?:$|_)|(?:^|_)CREDENTIALS?$",
    re.I,
)
_KEY_NAME = lazy_regex(r"(?:^|_)KEY(?:$|_)", re.I)  # often no secret, as in SONAR_PROJECT_KEY=my_service
_NOT_THE_SECRET = lazy_regex(
    r"_(?:FILE|PATH|DIR|URL|NAME|ID|TYPE|LIMIT|BUDGET)$|^GIT_CONFIG_KEY|(?:CACHE|PUBLIC)_KEY", re.I
)
_URL_PASSWORD = lazy_regex(r"://[^/\s:@]*:([^/\s@]+)@")

# What people write where a key is required but not checked.
_DUMMY = lazy_regex(
    r"(?:sk-)?(?:(?:placeholder|dummy|fake|example|unused|changeme|anything|whatever|lm.?studio)"
    r"(?:[-_ ](?:api[-_ ])?(?:key|token|value))?"
    r"|(?:not|no[-_ ]key)[-_ ]?(?:needed|required|used|set)"
    r"|your[-_ ](?:api[-_ ])?(?:key|token)(?:[-_ ]here)?)",
    re.I,
)
# The defaults of CI's database containers. They are public, and words that source code is full of.
_STOCK_PASSWORDS = frozenset({"postgres", "password", "secret"})
_SHORT_WORD = lazy_regex(r"[A-Za-z]{1,5}|[0-9]{1,5}|.{1,3}")
_SWITCHES = ("true", "false", "yes", "no", "0", "1")  # as in ALLOW_EMPTY_PASSWORD=yes
_NUMBER = lazy_regex(r"[-+]?[0-9]{1,15}(?:\.[0-9]{1,6})?")  # more digits than these make a key
_ONE_WORD = lazy_regex("[A-Za-z][a-z]{0,9}")
_WORD = r"(?:[A-Za-z][a-z]{0,14}[0-9]{0,2}|[0-9]{1,2})"
_WORDS = lazy_regex(r"[a-z]{1,15}(?:[_.:/ -][a-z]{1,15})*")
# A word, a cloud's region, a date, or a version or an address.
_SETTING = lazy_regex(
    r"[A-Za-z][a-z]{0,14}|[a-z]{2,12}-(?:north|south|east|west|central)+-?[0-9]|\d{4}-\d\d-\d\d|v?\d+(?:\.\d+)+(?::\d+)?"
)
_PLAIN_PATH = lazy_regex(
    rf"(?:https?://[\w.-]+(?::\d+)?|~|\.\.?|{_WORD})?(?:/[._]?{_WORD}(?:[-_.]{_WORD})*)*/?"
)
_FILE_PATH = lazy_regex(r"[~\w./@ -]+\.(?:json|ya?ml|pem|key|txt|p12|jks|toml|ini)")


def password_in_url(value: str) -> str | None:
    """Return the password in a URL such as `postgres://user:password@host`."""
    found = _URL_PASSWORD.search(value)
    return found[1] if found and found[1] not in _STOCK_PASSWORDS else None


def is_secret(name: str, value: str) -> bool:
    """Whether a variable, header or option of this name holds a secret in this value."""
    name = name.replace("-", "_")
    is_working_folder = name.upper().endswith("_PWD") and _is_path(value)
    if is_working_folder or _NOT_THE_SECRET.search(name):
        return False
    if _PASSWORD_NAME.search(name):
        return bool(value) and value.lower() not in _SWITCHES
    if _SECRET_NAME.search(name):
        return not _is_harmless(value)
    return bool(_KEY_NAME.search(name)) and may_be_secret(value) and not _WORDS.fullmatch(value)


def may_be_secret(value: str) -> bool:
    """Whether a value is worth hiding though its name does not say so: it is no usual kind of setting."""
    return not (_is_harmless(value) or _SETTING.fullmatch(value))


def is_password_name(name: str) -> bool:
    return bool(_PASSWORD_NAME.search(name.replace("-", "_")))


def is_redactable(name: str, value: str) -> bool:
    """Whether a secret is distinctive enough to be replaced wherever it stands."""
    if is_password_name(name):
        return bool(value) and value not in _STOCK_PASSWORDS and not _SHORT_WORD.fullmatch(value)
    return len(value) >= MIN_SECRET_LENGTH and not _DUMMY.fullmatch(value)


def _is_harmless(value: str) -> bool:
    return any(form.fullmatch(value) for form in (_ONE_WORD, _NUMBER, _DUMMY)) or _is_path(value)


def _is_path(value: str) -> bool:
    """Whether it is a path or a plain URL. A slash alone says nothing, since base64 has slashes too."""
    if "/" in value and _PLAIN_PATH.fullmatch(value):
        return True
    return bool(_FILE_PATH.fullmatch(value)) or (value.startswith("/") and os.path.exists(value))
