"""The units that a connection began with. A port's name or an address may later lead to another one."""

from collections.abc import Mapping
from contextlib import suppress

from labelm.errors import LabelmError, Stop
from labelm.safety.first_connections import FirstConnections
from labelm_drivers import Identity, Instrument
from labelm_drivers.errors import OtherUnitError
from labelm_drivers.forks import opening_links


class Units:
    """Opens the link of each role, and leaves it open only to the unit that first answered there."""

    def __init__(self, instruments: Mapping[str, Instrument]) -> None:
        self.instruments = instruments
        self.identities: dict[str, Identity] = {}
        self.verified: set[str] = set()
        """The roles whose link was last opened to the right unit."""
        self.displaced: set[str] = set()
        """The roles for which another unit was the last to answer."""
        self._first_connections = FirstConnections(instruments)

    def expect(self, role: str, identity: Identity) -> None:
        """From now on, only this unit is accepted in this role."""
        self.identities[role] = identity
        self.instruments[role].expect_unit(identity)

    def connect(self, role: str) -> Identity:
        """Open the link for the first time. Whichever unit answers is the right one."""
        with self._first_connections.turn(role), opening_links():
            identity = self.instruments[role].connect()
        self.expect(role, identity)
        self.verified.add(role)
        return identity

    def close(self, role: str) -> None:
        """Let go of the link. A library that a lab's driver wraps may raise on closing a dead one."""
        with suppress(Exception):
            self.instruments[role].close()

    def reconnect(self, role: str, *, to_make_safe: bool = False) -> None:
        """Open the link anew. If another unit answers, close it again and raise LabelmError."""
        instrument = self.instruments[role]
        self.verified.discard(role)
        self.close(role)
        try:
            with self._first_connections.turn(role), opening_links():
                identity = instrument.connect_to_make_safe() if to_make_safe else instrument.connect()
            if identity != self.identities[role]:
                raise OtherUnitError(identity, self.identities[role])
        except OtherUnitError as error:
            self.displaced.add(role)
            self.close(role)
            raise LabelmError(
                f"{role} now answers as {error.found}, and was {error.expected}.", Stop.INSTRUMENT
            ) from error
        self.displaced.discard(role)
        self.verified.add(role)
