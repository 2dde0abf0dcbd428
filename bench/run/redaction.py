"""Keeps credentials out of reports, which get shared."""

import os
import re
import shlex
import shutil
from contextlib import suppress

from sortcore.storage import urls

_HOST_AND_PORT = re.compile(r"[\w.:\[\]-]+")
_ASSIGNMENT = re.compile(r"\w+=")


def program_name(command: str) -> str:
    """Return the program that a shell command starts. Any other word of it may be a secret."""
    with suppress(ValueError):
        program = next((word for word in shlex.split(command) if not _ASSIGNMENT.match(word)), "")
        if shutil.which(program):
            return os.path.basename(program)
    return "command"


def redact_command(arguments: list[str]) -> str:
    """Return the `graysort` command line, without what could hold a credential."""
    words = ["graysort"]
    for previous, word in zip(["", *arguments], arguments, strict=False):
        option, equals, value = word.partition("=")
        if previous in ("--peer", "--address") or not (equals and option.startswith("--")):
            words.append(_redact_value(previous, word))
        else:
            words.append(f"{option}={_redact_value(option, value)}")
    return shlex.join(words)


def _redact_value(option: str, value: str) -> str:
    if option == "--peer":
        return f"{program_name(value)} ..."
    if option == "--address" and not _HOST_AND_PORT.fullmatch(value):
        return "..."
    return urls.redact(value)
