"""Recognising what must not reach a record: tokens, keys and passwords."""

import re
from functools import cache
from typing import Any

import re2

_FILE_NAMES = re.compile(
    r"""\.env(\.(?!example$|sample$|template$).+)?|\.envrc|[._]netrc|\.git-credentials
    |\.pypirc|\.npmrc|\.pgpass|\.htpasswd|\.vault-token|id_(rsa|dsa|ecdsa|ed25519)(_sk)?
    |\.?(credentials|secrets?)(\.(json|ya?ml|toml|env))?|.+\.(p12|pfx|jks|kdbx|keystore)""",
    re.VERBOSE | re.IGNORECASE,
)
_FOLDER_NAMES = frozenset((".ssh", ".gnupg", ".aws", ".azure", ".docker", ".kube"))

# KEY alone counts as the last word only: KEY_WIDTH is a parameter, LICENSE_KEY is not.
_VARIABLE_NAMES = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK|(^|_)(AUTH|COOKIE|JWT|PRIVATE)(_|$)"
    r"|(^|_)KEYS?$|_(PASS|PWD|PAT|DSN)$|ACCESS_KEY",
    re.IGNORECASE,
)

_CREDENTIALS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(?:\\n)?[A-Za-z0-9+/=]{4}",
    r"://[^\s/:@$%{<]*:[^\s/@$%{<*][^\s/@]*@\w",  # a password in a URL, unless it is a placeholder
    r"\bgh[pousr]_[A-Za-z0-9]{20}",
    r"\bgithub_pat_\w{20}",
    r"\bgl(?:pat|dt|rt|cbt)-[\w-]{16}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\bxox[abeprs]-[\w-]{10}",
    r"\bsk[-_](?:live_|proj-|ant-)[\w-]{16}",
    r"\bsk-[A-Za-z0-9]{32}",
    r"\b(?:hf|npm)_[A-Za-z0-9]{30}",
    r"\bpypi-AgE[\w-]{20}",
    r"\bAIza[\w-]{35}",
    r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.",
    r"Authorization: (?:Bearer|Basic|token) [\w+/=.-]{16}",
)


def is_credential_file(name: str) -> bool:
    return _FILE_NAMES.fullmatch(name) is not None


def is_credential_folder(name: str) -> bool:
    return name in _FOLDER_NAMES


def is_secret_name(variable: str) -> bool:
    return _VARIABLE_NAMES.search(variable) is not None


def holds_credential(data: bytes) -> bool:
    return _credentials().search(data) is not None


@cache
def _credentials() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    return re2.compile("|".join(_CREDENTIALS).encode(), options)
