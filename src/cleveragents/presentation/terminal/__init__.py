"""Decisions as plain text that is safe to print. Nothing here imports Typer or Rich."""

from cleveragents.presentation.terminal.tree import format_tree

__all__ = ["format_tree"]
