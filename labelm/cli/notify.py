"""`--notify`: a message when the runs end or stop. An address may hold a secret, so none is shown or kept."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from labelm.cli.terminal import warn
from labelm.errors import UNSAFE, InputError
from labelm.results import Summary
from labelm.safety.guardian import guardians_notifying
from labelm.safety.safe_state import danger_noted_on
from labelm.safety.worker import Worker, finish_within
from labelm.wording import counted, scores_text

if TYPE_CHECKING:
    from apprise import Apprise

PATIENCE_S = 15.0  # a service that has not answered by then does not keep labelm from ending
_MOST_LISTED = 10


class Notifier:
    """Sends one message to each of the `--notify` addresses."""

    def __init__(self, addresses: Sequence[str]) -> None:
        """Refuses what could never be sent, before a night is spent waiting for it."""
        self._addresses = list(addresses)
        self._services = [_service(address, number) for number, address in enumerate(addresses, 1)]

    @contextmanager
    def telling(self, name: str) -> Iterator[Callable[[Summary], None]]:
        """Gives a function to call with each finished run. The message goes when the bench is safe again."""
        lines: list[str] = []
        tell_of_death = partial(_tell_of_death, self._addresses, name)
        try:
            with guardians_notifying(tell_of_death) if self._addresses else nullcontext():
                yield lambda summary: lines.append(_line(summary))
        except (Exception, KeyboardInterrupt) as error:
            body = [str(error) or "Interrupted.", *_listed(lines)]
            danger = danger_noted_on(error)
            self._send(_stop_title(name, is_safe=not danger), [danger, *body] if danger else body)
            raise
        self._send(f"labelm finished: {name}", _listed(lines))

    def _send(self, title: str, lines: list[str]) -> None:
        calls = []
        for service in self._services:
            worker = Worker()
            calls.append(worker.submit(partial(service.notify, "\n".join(lines), title, body_format="text")))
            worker.stop()
        finish_within(calls, PATIENCE_S)
        for number, call in enumerate(calls, 1):
            if not call.done() or call.exception() or not call.result():
                warn(f"The message to --notify address {number} was not delivered. The runs are unaffected.")


def _tell_of_death(addresses: list[str], name: str, news: str, is_safe: bool) -> None:
    """Runs in the guardian, which gets the addresses through its pipe."""
    Notifier(addresses)._send(_stop_title(name, is_safe=is_safe), [news])


def _stop_title(name: str, *, is_safe: bool) -> str:
    title = f"labelm STOPPED: {name}"
    return title if is_safe else f"{UNSAFE}. {title}"


def _service(address: str, number: int) -> "Apprise":
    try:
        from apprise import Apprise, AppriseAsset  # noqa: PLC0415 (optional)
    except ImportError as error:
        raise InputError("--notify needs Apprise: pip install apprise.") from error
    logging.getLogger("apprise").propagate = False  # it would quote the address
    # With a time limit of its own it sends from a pool of threads, which would keep labelm from ending.
    service = Apprise(asset=AppriseAsset(async_mode=False, service_timeout=0))
    if not service.add(address):
        raise InputError(
            f"--notify: address {number} is not one that Apprise knows. Write it as SERVICE://…, such as "
            "ntfys://TOPIC, mailtos://USER:PASSWORD@DOMAIN or json://HOST:PORT."
        )
    return service


def _line(summary: Summary) -> str:
    scores = scores_text(summary)
    mark = " (SIMULATED)" if summary.simulated else ""
    return f"{summary.name}{mark}: {scores or 'complete'}"


def _listed(lines: list[str]) -> list[str]:
    count = f"{counted(len(lines), 'run')} finished"
    if len(lines) > _MOST_LISTED:
        return [f"{count}. The last {_MOST_LISTED}:", *lines[-_MOST_LISTED:]]
    return [f"{count}.", *lines] if lines else []
