"""One module for each outside tool that Outboard can be the engine of."""

from outboard.integrations import rapidocr

__all__ = ["rapidocr"]
