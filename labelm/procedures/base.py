"""What every procedure answers for itself, so that no other code asks which kind a session is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

from labelm.acquisition import Analysis, Station
from labelm.config import Config
from labelm.config.code import analysis_code
from labelm.session import Session, Values, layout

Function = Callable[..., object]
"""A procedure as a user writes it. It takes the bench, and the config's `parameters` by their names."""


@dataclass(frozen=True)
class Start:
    """What a new session begins with. A procedure's `prepare` makes it, before any instrument is touched."""

    config: Config
    inputs: Values
    """What the session holds before its first step, such as the task's rows."""


class Procedure(ABC):
    """One kind of work at the bench. Its `run` serves a plan, a run, a resume and a replay alike.

    One that has a plan also has `prepare`, which returns a `Start`. Its arguments differ from kind to kind.
    """

    kind: ClassVar[str]
    """The name that its sessions store."""
    has_plan: ClassVar[bool] = True
    """Its steps are known beforehand, so that it has a time left, and can be resumed."""
    is_users_code: ClassVar[bool] = False
    """It may do anything with the bench, and is never run unless the user asks for that."""
    trains: ClassVar[bool] = False
    """Its scores follow from its own config, so that its sessions can be compared setting by setting."""
    scores_while_unfinished: ClassVar[bool] = False
    """The rows measured so far are enough for a score."""
    products: ClassVar[tuple[str, ...]] = ()
    """The files that a finished session leaves beside its report, by their keys in the summary."""

    @abstractmethod
    def run(self, station: Station, analysis: Analysis) -> None:
        """Measures, and keeps in `analysis` what it finds."""

    @classmethod
    def of_session(cls, session: Session, name: str | None = None, function: Function | None = None) -> Self:
        """Returns the procedure that made this session. `name` or `function` says where its code is now."""
        return cls()

    @classmethod
    def replay_may_change(cls, session: Session) -> frozenset[str]:
        """Returns the config's keys whose change needs no new readings."""
        return frozenset()

    @classmethod
    def can_resume(cls, session: Session) -> bool:
        """Returns whether this session could be finished, if it was stopped."""
        return cls.has_plan and layout.REPLAY_OF not in session

    @classmethod
    def may_analyse_unasked(cls, session: Session) -> bool:
        """Returns whether a mere look at this session, such as a report, may run the analysis."""
        return cls.has_plan and not cls.is_users_code and not analysis_code(session.config)

    @property
    def named_code(self) -> dict[str, str]:
        """The name of the user's procedure by its key, if this is one. It may have moved since the run."""
        return {}

    def load(self, config: Config) -> Function | None:
        """Returns the user's function, from the current loading. labelm's own procedures have none."""
        return None
