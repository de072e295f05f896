"""How whoever watches a run learns what is happening."""

from labelm.arrays import Floats, Ints
from labelm.session import Session


class Observer:
    """Does nothing. The command line's live view overrides what it shows."""

    def begin(self, session: Session) -> None:
        """Measuring starts or resumes."""

    def phase(self, name: str) -> None: ...

    def step(self) -> None:
        """One more step is in the log."""

    def hidden(self, lines: Ints, power: Floats) -> None: ...

    def warn(self, text: str) -> None: ...

    def end(self) -> None: ...
