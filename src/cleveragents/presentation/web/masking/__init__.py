"""Hides credentials in text and in JSON data. It knows nothing of plans or pages."""

from cleveragents.presentation.web.masking.masker import Masker

__all__ = ["Masker"]
