"""Who is answered: this PC's own browser or, with `--host`, whoever has the token."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import Request, Response, abort


@dataclass(frozen=True)
class Access:
    """The server's address and token, and the checks that every request must pass."""

    port: int
    host: str | None = None
    token: str | None = None

    @property
    def url(self) -> str:
        """The address to open in a browser, with the token if there is one."""
        host = self.host or "127.0.0.1"
        address = _address(host)
        if address and address.is_unspecified:
            host = socket.gethostname()
        host = f"[{host}]" if ":" in host else host
        return f"http://{host}:{self.port}/" + (f"?token={self.token}" if self.token else "")

    def check(self, request: Request) -> None:
        """Refuses a request that is for another name, comes from another site, or lacks the token."""
        if not self._is_ours(request.headers.get("Host", "")):
            abort(403, "This server does not go by that name. Open the address that labelm serve printed.")
        if request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and request.path != "/":
            abort(403, "Another site may link to the first page only.")
        offered = request.args.get("token"), request.cookies.get(self._cookie)
        if self.token and not any(map(self._is_the_token, offered)):
            abort(401, "This page needs its token. Open the whole address that labelm serve printed.")

    def remember(self, request: Request, response: Response) -> None:
        """Gives a browser that showed the token a cookie, so that its further requests need none."""
        if self.token and self._is_the_token(request.args.get("token")):
            response.set_cookie(self._cookie, self.token, httponly=True, samesite="Lax")

    @property
    def _cookie(self) -> str:
        return f"labelm-{self.port}"  # a browser shares its cookies among a host's ports

    def _is_the_token(self, offered: str | None) -> bool:
        return secrets.compare_digest((offered or "").encode(errors="replace"), str(self.token).encode())

    def _is_ours(self, header: str) -> bool:
        """Any site can point a name of its own at this PC, and a browser would then let it read the page."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        address = _address(name)
        if address:
            return address.is_loopback or bool(self.token)
        if name == "localhost":
            return True
        if not self.host:
            return False
        this_pc = socket.gethostname().lower()
        return name in (self.host.lower(), this_pc, f"{this_pc}.local")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
