"""One zip file with all that a data repository wants of some sessions."""

from labelm.archive.writing import write_archive

__all__ = ["write_archive"]
