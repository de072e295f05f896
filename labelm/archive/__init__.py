"""One zip file with all that a data repository wants of some sessions, and nothing private of the lab's."""

from labelm.archive.writing import Archive, write_archive

__all__ = ["Archive", "write_archive"]
