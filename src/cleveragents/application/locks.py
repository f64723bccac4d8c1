"""A lock that serves in order of arrival, and the hooks that keep locks and connections sane across a fork."""

import logging  # noqa: F401 (its fork hook must be registered before ours, so that it runs after)
import os
import threading
import time
import weakref
from collections import deque
from contextlib import ExitStack, suppress
from functools import cache

_FORKING = threading.RLock()
# Whoever was about to ring a waiter's bell may have been interrupted.
_LONGEST_SLEEP = 0.25


class FairLock:
    """Held by an owner rather than a thread. Taking it and naming its owner are one atomic step, and
    releasing it can be repeated, so a KeyboardInterrupt at any moment can be cleaned up after."""

    __slots__ = ("_bells", "_line")

    def __init__(self) -> None:
        self._line: deque[object] = deque()
        self._bells: dict[object, threading.Lock] = {}

    def acquire(self, owner: object, timeout: float) -> bool:
        self._line.append(owner)
        return self.is_held_by(owner) or self.await_turn(owner, timeout)

    def await_turn(self, owner: object, timeout: float) -> bool:
        """For an owner that is in line. False once it is out of line: timed out, or dismissed by the holder."""
        deadline = time.monotonic() + timeout
        # A bare lock: an interrupt inside Event.set() can leave the event's own lock held.
        bell = self._bells[owner] = threading.Lock()
        try:
            while not self.is_held_by(owner):
                if owner not in self._line:
                    return False
                if (left := deadline - time.monotonic()) <= 0:
                    self.release(owner)
                    return False
                bell.acquire(timeout=min(left, _LONGEST_SLEEP))
            return True
        finally:
            del self._bells[owner]

    def go_to_back(self) -> None:
        """For the holder, which is never out of line meanwhile."""
        self._line.rotate(-1)
        self._ring_first()

    def dismiss(self, owner: object) -> None:
        """For the holder: end another's wait."""
        if not self.is_held_by(owner):
            with suppress(ValueError, KeyError, RuntimeError):
                self._line.remove(owner)
                self._bells[owner].release()

    @property
    def line_length(self) -> int:
        return len(self._line)

    def is_free(self) -> bool:
        return not self._line

    def is_held_by(self, owner: object) -> bool:
        try:
            return self._line[0] is owner
        except IndexError:
            return False

    def release(self, owner: object) -> None:
        try:  # noqa: SIM105 (suppress() costs a microsecond on every write)
            self._line.remove(owner)
        except ValueError:
            pass
        if self._bells:
            self._ring_first()

    def _ring_first(self) -> None:
        with suppress(IndexError, KeyError, RuntimeError):
            self._bells[self._line[0]].release()


class ForkAware:
    """Override the hooks that matter, and call `watch_forks` once the object is whole."""

    def watch_forks(self) -> None:
        with no_fork():
            _watched()[id(self)] = self

    def before_fork(self) -> None:
        pass

    def after_fork_in_parent(self) -> None:
        pass

    def after_fork_in_child(self) -> None:
        pass


def no_fork() -> threading.RLock:
    """While this is held no other thread forks, so no child inherits the block's work half done."""
    _watched()
    return _FORKING


@cache
def _watched() -> "weakref.WeakValueDictionary[int, ForkAware]":
    # Registered on first use, so that importing the library has no side effects.
    watched: weakref.WeakValueDictionary[int, ForkAware] = weakref.WeakValueDictionary()

    def call(hook: str) -> None:
        with ExitStack() as hooks:  # Runs them all, even if one is interrupted.
            for member in list(watched.values()):
                hooks.callback(getattr(member, hook))

    def before() -> None:
        _FORKING.acquire()
        call("before_fork")

    def after(hook: str) -> None:
        try:
            call(hook)
        finally:
            _FORKING.release()

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=before,
            after_in_parent=lambda: after("after_fork_in_parent"),
            after_in_child=lambda: after("after_fork_in_child"),
        )
    return watched
