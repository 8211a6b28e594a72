"""Push traces from a capture script into a running sidestream pipeline."""

from ._client import Client, Rank
from ._link import Refused

__all__ = ["Client", "Rank", "Refused"]
