"""A heap of memory that is already registered for remote access. See docs/python.md."""

from ._core import (AgainError, Block, BusyError, ClosedError, Error, FullError, InvalidError,
                    NoMemoryError, RegisterError, TooBigError, UnsupportedError, version)
from ._heap import Heap
from ._settings import Flag, Placement

__version__ = version
__all__ = ["AgainError", "Block", "BusyError", "ClosedError", "Error", "Flag", "FullError", "Heap",
           "InvalidError", "NoMemoryError", "Placement", "RegisterError", "TooBigError",
           "UnsupportedError"]
