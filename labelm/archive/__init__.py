"""One zip file with all that a data repository wants of some sessions."""

from labelm.archive.writing import Archive, write_archive

__all__ = ["Archive", "write_archive"]
