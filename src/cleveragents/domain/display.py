"""How a notebook shows a decision. The root package fills this in, so that the domain knows no HTML."""

from collections.abc import Callable
from typing import Any

render_card: Callable[[Any], str]
