"""Decisions as plain text that is safe to print."""

from cleveragents.presentation.terminal.tree import format_tree

__all__ = ["format_tree"]
