"""A small public file, fetched once, checked against its hash and kept in the user's cache."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass

from labelm.errors import InputError
from labelm.folders import cache_folder


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    most_bytes: int = 1_000_000
    timeout_s: float = 20

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def fetch(self) -> bytes:
        cached = cache_folder() / self.name
        with suppress(OSError):
            if self._is_genuine(data := cached.read_bytes()):
                return data
        data = self._download()
        # The hash exposes a half-written copy, and a cache that cannot be written only costs a download.
        with suppress(OSError):
            cached.parent.mkdir(parents=True, exist_ok=True)
            cached.write_bytes(data)
        return data

    def _is_genuine(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def _download(self) -> bytes:
        import httpx

        deadline = time.monotonic() + self.timeout_s
        data = b""
        try:
            with httpx.stream("GET", self.url, timeout=self.timeout_s, follow_redirects=True) as response:
                if not response.is_success:
                    raise self._failure(f"the server answered {response.status_code}")
                for chunk in response.iter_bytes():
                    data += chunk
                    if len(data) > self.most_bytes:
                        raise self._failure(f"the server sent more than {self.most_bytes:,} bytes")
                    if time.monotonic() > deadline:
                        raise self._failure(f"it took more than {self.timeout_s:g} s")
        # httpx raises ImportError and ValueError for proxy settings that it cannot use.
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ImportError, ValueError) as error:
            raise self._failure(str(error) or type(error).__name__) from None
        if not self._is_genuine(data):
            raise self._failure("what arrived has the wrong SHA-256")
        return data

    def _failure(self, cause: str) -> InputError:
        return InputError(
            f"{self.name} could not be downloaded ({cause}). Fetch it from {self.url} on any computer, "
            "and name your copy in task.file."
        )
