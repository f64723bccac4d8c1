"""Wraps a framework's public methods for as long as a `replay` or `rerun` block is open."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import ModuleType
from typing import Any

Function = Callable[..., Any]


class Wrappers:
    """A wrapper must pass on every call that belongs to no block, since other runs may go on meanwhile."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._originals: dict[tuple[Any, str], tuple[Function, Function]] = {}

    def wrap(self, owner: type | ModuleType, name: str, wrapper: Callable[[Function], Function]) -> None:
        """Wrap a module's function, or a method in the class that defines it, unless that has been done."""
        if isinstance(owner, type):
            owner = next(each for each in owner.__mro__ if name in vars(each))
        with self._mutex:
            if (owner, name) not in self._originals:
                original = vars(owner)[name]
                self._originals[owner, name] = original, (wrapped := wraps(original)(wrapper(original)))
                setattr(owner, name, wrapped)

    @contextmanager
    def removed_afterwards(self) -> Iterator[None]:
        try:
            yield
        finally:
            with self._mutex:
                for (owner, name), (original, wrapped) in list(self._originals.items()):
                    # One that another library has wrapped in turn stays, and passes everything on.
                    if vars(owner).get(name) is wrapped:
                        setattr(owner, name, original)
                        del self._originals[owner, name]
