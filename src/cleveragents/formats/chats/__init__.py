"""Saved chats and message dumps, in every dialect that `codec.dialects` reads."""

from cleveragents.formats.chats.reader import CHAT_VALUE, EXCHANGES, MESSAGE_LINES

__all__ = ["CHAT_VALUE", "EXCHANGES", "MESSAGE_LINES"]
