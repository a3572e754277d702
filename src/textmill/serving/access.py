"""Access control: an API key, or else requests from this machine only."""

import hmac
import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from textmill.errors import InputError
from textmill.serving.errors import RequestError

_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")


@dataclass(frozen=True)
class Access:
    """The API key and the Host names that a request must match."""

    key: bytes = field(repr=False)  # empty: no key is needed
    hosts: frozenset[bytes]  # empty: any Host header will do

    def check_host(self, headers: Mapping[bytes, bytes]) -> None:
        """Refuse a request for an unknown Host.

        This stops DNS rebinding, where a web page points its own domain at 127.0.0.1.
        """
        if not self.hosts:
            return
        host = headers.get(b"host", b"localhost").lower()
        name = host if host.endswith(b"]") else host.rsplit(b":", 1)[0]
        if name not in self.hosts:
            raise RequestError(
                403,
                f"Without an API key this server answers only to localhost, not to the Host "
                f"{name.decode('latin-1')!r:.100}. Behind a proxy, add that name to "
                "TEXTMILL_ALLOWED_HOSTS, or set TEXTMILL_API_KEY.",
            )

    def admits(self, headers: Mapping[bytes, bytes]) -> bool:
        """Whether the request has the API key, or none is needed."""
        if not self.key:
            return True
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        bearer = token.strip() if scheme.lower() == b"bearer" else b""
        return hmac.compare_digest(headers.get(b"x-api-key", bearer), self.key)

    def check_key(self, headers: Mapping[bytes, bytes]) -> None:
        if not self.admits(headers):
            raise RequestError(
                401, "Send the API key as `Authorization: Bearer KEY` or as `X-API-Key: KEY`."
            )


def access_for(host: str, address: str, *, allow_no_key: bool) -> Access:
    """Return the access rules for a server on `host`, whose IP address is `address`."""
    key = os.environ.get("TEXTMILL_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError("TEXTMILL_API_KEY is sent in a header, so it must be printable ASCII.")
    if key:
        return Access(key.encode(), frozenset())
    if ipaddress.ip_address(address).is_loopback:
        names = [*_LOCAL_NAMES, host, *os.environ.get("TEXTMILL_ALLOWED_HOSTS", "").split(",")]
        return Access(b"", frozenset(n.strip().lower().encode() for n in names if n.strip()))
    if not allow_no_key:
        raise InputError(
            f"Other machines can reach --host {host}, so it needs an API key. Set "
            "TEXTMILL_API_KEY, or pass --no-api-key if something else guards the server."
        )
    return Access(b"", frozenset())
