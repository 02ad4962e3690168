"""Secrets come from the environment, and go into no message."""

import os
import re

from softgauge.schemas.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"(?<=://)([^\s:/@]*):\S*@")
_secrets: set[str] = set()


def expanded(text: str) -> str:
    """The text with the environment's value for each ${NAME}."""

    def value(found: re.Match) -> str:
        if not os.environ.get(found[1]):
            raise InputError(f"The environment variable {found[1]} is not set.")
        return secret(os.environ[found[1]])

    return _VARIABLE.sub(value, text)


def secret(text: str) -> str:
    """The text, which `without_secrets` hides from now on."""
    _secrets.add(text)
    return text


def without_secrets(message: str) -> str:
    for text in sorted(filter(None, _secrets.copy()), key=len, reverse=True):
        message = message.replace(text, "***")
    return _PASSWORD.sub(r"\1:***@", message)
