"""Where requests go, which key goes with them, and keeping that key out of everything else."""

import base64
import ipaddress
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from ruledx.errors import RuledxError

OPENAI_URL = "https://api.openai.com/v1"
SHARED_KEY = "RULEDX_API_KEY"
_HIDDEN = "[hidden]"
# Errors often quote both ends of a wrong key, with stars between.
_QUOTED_KEY = re.compile(r"\bsk-[\w*.-]{6,}|[\w-]{2,20}\*{3,}[\w-]{0,20}")
# A shorter key, such as "none", is a placeholder, and hiding it would garble ordinary words.
_SHORTEST_SECRET = 8


@dataclass(frozen=True)
class Endpoint:
    # The setting that gave the address, and the variable that holds its key.
    source: str
    key_variable: str
    _address: SplitResult = field(repr=False)
    key: str = field(repr=False)

    @classmethod
    def find(cls, base_url: str | None) -> Self:
        """OPENAI_API_KEY goes only to OpenAI, or to the OPENAI_BASE_URL set beside it."""
        if base_url is None:
            source, variable = "OPENAI_BASE_URL", "OPENAI_API_KEY"
            address = _parse(os.environ.get(source) or OPENAI_URL, source)
        else:
            source = "--base-url"
            address = _parse(base_url, source)
            own = _own_variable(address)
            variable = own if own in os.environ else SHARED_KEY
        return cls(source, variable, address, os.environ.get(variable, "").strip())

    @property
    def host(self) -> str:
        return self._address.hostname or ""

    @property
    def base(self) -> str:
        """The address without its user, password and query."""
        host = self._address.netloc.rpartition("@")[2].lower()
        path = self._address.path.rstrip("/").removesuffix("/chat/completions")
        return f"{self._address.scheme}://{host}{path}"

    @property
    def shown(self) -> str:
        return self.hide(self.base)

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self._address.query))

    @property
    def login(self) -> tuple[str, str] | None:
        user, password = self._address.username, self._address.password
        return (unquote(user or ""), unquote(password or "")) if user or password else None

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def has_key(self) -> bool:
        """Whether it has a key or a login, or is on this machine and needs neither."""
        return bool(self.key or self.login or self.is_loopback)

    def check_key(self) -> None:
        if not (self.key.isascii() and self.key.isprintable()):
            raise RuledxError(
                f"{self.key_variable} holds characters that no key has. Set it again."
            )
        if self.has_key:
            return
        other = (
            "For a local server, give --base-url."
            if self.base == OPENAI_URL
            else "If the server needs no key, any value will do."
        )
        beside = self.source == "OPENAI_BASE_URL" and self.base != OPENAI_URL
        where = "where OPENAI_BASE_URL is set" if beside else "in the environment or .env"
        raise RuledxError(f"No key for {self.shown}. Set {self.key_variable} {where}. {other}")

    def hide(self, text: str) -> str:
        """`text` without the secrets that a server may have echoed into it."""
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        return text

    def hide_in_error(self, text: str) -> str:
        """Also hides short keys and parts of keys: in an error, hiding too much does no harm."""
        text = _QUOTED_KEY.sub(_HIDDEN, self.hide(text))
        for secret in filter(None, (self.key, *(self.login or ()), *self.query.values())):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, text)
        return text

    @cached_property
    def _secrets(self) -> list[str]:
        found = {self.key, *self.query.values()}
        keys = (name for name in os.environ if name.startswith(("OPENAI_API_KEY", SHARED_KEY)))
        found |= {os.environ[name].strip() for name in keys}
        if self.login:
            found |= {*self.login, base64.b64encode(":".join(self.login).encode()).decode()}
        found = {secret for secret in found if len(secret) >= _SHORTEST_SECRET}
        found |= {quote(secret, safe="", errors="replace") for secret in found}
        return sorted(found, key=len, reverse=True)


def check_own_keys(endpoints: Iterable[Endpoint]) -> None:
    """Refuse to send RULEDX_API_KEY to several servers, since it can be meant for only one."""
    named = {
        _own_variable(each._address): each for each in endpoints if each.source == "--base-url"
    }
    unclear = [
        each.hide(f"{variable} for {each.base}")
        for variable, each in named.items()
        if each.key_variable == SHARED_KEY and each.key
    ]
    if len(named) > 1 and unclear:
        wanted = ", and ".join(unclear)
        raise RuledxError(
            f"With several servers, each needs a key of its own in place of {SHARED_KEY}. "
            f"Set {wanted}. For a server on this machine "
            "that needs no key, give an empty value."
        )


def _own_variable(address: SplitResult) -> str:
    """The variable for this server's own key, such as RULEDX_API_KEY_API_MISTRAL_AI.

    A hyphen becomes two underscores, so that a-b.org and a.b.org do not share a variable.
    """
    place = f"{address.hostname}_{address.port}" if address.port else address.hostname or ""
    return f"{SHARED_KEY}_" + re.sub(r"\W", "_", place.replace("-", "__")).upper()


def _parse(url: str, source: str) -> SplitResult:
    try:
        address = urlsplit(url.strip())
        valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        valid = False
    if not valid or not url.strip().isprintable() or " " in address.netloc:
        # The URL is not repeated, since it may hold a key.
        raise RuledxError(
            f"{source} is not a valid address. Write it like http://127.0.0.1:11434/v1."
        )
    return address
