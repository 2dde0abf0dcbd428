"""URLs of object stores and HDFS. They may hold credentials, so they are shown without them."""

import math
import re
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import parse_qsl, quote, unquote

from sortcore.errors import SortError

# pyarrow uploads to S3 in pieces of this fixed size, and S3 takes 10,000 for one object.
UPLOAD_PIECE_BYTES = 10 << 20
MAX_S3_OBJECT_BYTES = 10_000 * UPLOAD_PIECE_BYTES

# Each scheme that users write, and pyarrow's name for it.
_SCHEMES = {"s3a": "s3", "s3n": "s3", "gcs": "gs"} | {
    scheme: scheme for scheme in ("s3", "gs", "abfs", "abfss", "hdfs", "viewfs")
}
_SCHEME = r"[a-z][a-z0-9+.-]+"
# `pathlib` turns "s3://" into "s3:/", which must not become a local folder either.
_START = re.compile(rf"{_SCHEME}://|(?:{'|'.join(_SCHEMES)}):/", re.IGNORECASE)
# Secret keys are often pasted with their slashes unescaped. Only S3's URLs have no ports.
_LOGIN = r"(?:[^/:?]*:(?(s3)|(?!\d+/))[^@]*@(?:[^/?]*@)?|[^/?]*@)?"
_URL = re.compile(
    rf"(?P<scheme>(?P<s3>s3[an]?)|{_SCHEME})://?(?P<login>{_LOGIN})"
    r"(?P<host>[^/?]*)(?P<path>[^?]*)\??(?P<query>.*)",
    re.IGNORECASE | re.DOTALL,
)
_URL_IN_TEXT = re.compile(rf"(?:{_START.pattern})[^\s'\"]*[^\s'\".,:)]", re.IGNORECASE)
_LOCAL = re.compile(r"file:(?://(?:localhost)?)?(?=/)", re.IGNORECASE)


def local_name(name: str) -> str:
    """Turn a `file:` URL into its path. Any other name stays as it is."""
    match = _LOCAL.match(name)
    return unquote(name[match.end() :]) if match else name


def is_url(name: str) -> bool:
    return bool(_START.match(local_name(name)))


def shown_name(name: str) -> str:
    """Return a path as it is, or a URL without its credentials and options."""
    return str(Url.split(name)) if is_url(name) else local_name(name)


def redact(text: str) -> str:
    """Return a message or a command line with no credentials in its URLs."""
    return _URL_IN_TEXT.sub(lambda match: shown_name(match[0]), text)


@dataclass(frozen=True)
class Url:
    scheme: str
    login: str = field(repr=False)  # With its "@".
    host: str
    path: str
    query: str = field(repr=False)

    @classmethod
    def split(cls, text: str) -> Self:
        match = _URL.fullmatch(text)
        assert match, "Any text that `is_url` accepts has these parts."
        return cls(match["scheme"].lower(), *match.group("login", "host", "path", "query"))

    @classmethod
    def parse(cls, text: str) -> Self:
        url = cls.split(text)
        if url.scheme not in _SCHEMES:
            raise SortError(f"{url}: this kind of URL is not supported. Use s3, gs, abfs or hdfs.")
        if not text[len(url.scheme) :].startswith("://"):
            raise SortError(f"{url}: write a URL with two slashes, and as text, not as a Path.")
        return url

    @property
    def kind(self) -> str:
        return _SCHEMES[self.scheme]

    @property
    def max_object_bytes(self) -> float:
        return MAX_S3_OBJECT_BYTES if self.kind == "s3" else math.inf

    @property
    def is_hadoop(self) -> bool:
        return self.kind in ("hdfs", "viewfs")

    def __str__(self) -> str:
        # In Azure's container@account form, the part before the "@" is no credential.
        is_container = self.scheme.startswith("abfs") and ":" not in self.login
        return f"{self.scheme}://{self.login if is_container else ''}{self.host}{self.path}"

    def with_credentials(self) -> str:
        """Return the whole URL, escaped as pyarrow needs it. Never show it."""
        login = ":".join(quote(unquote(part), safe="") for part in self._login_parts())
        place = f"{login}{'@' if self.login else ''}{self.host}{quote(self.path, safe='/%')}"
        return f"{self.kind}://{place}{'?' if self.query else ''}{self.query}"

    def with_default(self, option: str, value: object) -> Self:
        if option in dict(parse_qsl(self.query)):
            return self
        return replace(self, query=f"{self.query}&{option}={value}".lstrip("&"))

    def scrub(self, message: str) -> str:
        """Remove this URL's credentials from a library's message."""
        signatures = [value for name, value in parse_qsl(self.query) if name == "sig"]
        message = redact(message.replace(self.with_credentials(), str(self)))
        for secret in filter(None, self._login_parts() + signatures):
            for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
                message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", message)
        return message

    def _login_parts(self) -> list[str]:
        return self.login.removesuffix("@").split(":", 1)
