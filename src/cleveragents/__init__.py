"""Record why an agent did what it did, correct one decision, and redo only what depended on it."""

import lazy_loader as _lazy_loader

from cleveragents.domain import display as _display

# The names in `__init__.pyi` load on first use, so the in-memory mode and `--help` never pay for the database stack.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)


def _render_card(decision):
    from cleveragents.presentation.notebook import render_card

    return render_card(decision)


_display.render_card = _render_card
