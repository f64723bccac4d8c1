"""A context given as an earlier one and what is new."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Continued:
    """An earlier decision's context with more messages in its list: the context itself, or its `"messages"`.

    Pass it as `context`. The hash and `get_context` are as if the whole had been passed, but the cost follows
    the new messages alone.

    Args:
        decision_id: A decision whose context was kept.
        messages: The messages to add. With none, the context is the same.
    """

    decision_id: str
    messages: Sequence[Any]
