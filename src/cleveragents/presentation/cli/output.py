"""Results go to standard output; notes, questions and progress go to standard error."""

import json
import logging
import os
import re
import shlex
import shutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any

from cleveragents.presentation.terminal.outline import compact_json
from cleveragents.presentation.terminal.text import Screen, escape, wrap
from cleveragents.presentation.unsafe_characters import UNSAFE

_UNSAFE_IN_JSON = re.compile(f"[{UNSAFE}]")
_LEAST_WIDTH = 40
_BATCH_BYTES = 32 * 1024
_QUIET_SECONDS = 0.5
_CLOSED_PIPE_STATUS = 141  # what a shell reports for a program that SIGPIPE ended


class CommandError(Exception):
    """Says what was wrong with a command and what to do."""


def screen(wide: bool = False) -> Screen:
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Screen(sys.maxsize // 16 if wide else max(shutil.get_terminal_size().columns, _LEAST_WIDTH), colour)


def write(lines: Iterable[str]) -> None:
    """Print lines that are already safe, as they come."""
    # Output on a screen or in a pager is its own sign of progress.
    to_file = sys.stdout.seekable() and not sys.stdout.isatty()
    with working("Writing") if to_file else nullcontext():
        batch = bytearray()
        for line in lines:
            batch += f"{line}\n".encode()
            if len(batch) >= _BATCH_BYTES:
                write_bytes(bytes(batch))
                batch.clear()
        write_bytes(bytes(batch))


def write_bytes(data: bytes) -> None:
    try:
        rest = memoryview(data)
        while rest:  # under PYTHONUNBUFFERED a write may be partial
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except OSError as error:
        # Without this, Python's flush at exit would report the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(_CLOSED_PIPE_STATUS)
        raise


def say(text: str) -> None:
    write(wrap(text, screen().width))


def note(text: str) -> None:
    # The text is not wrapped, so that a message can be searched for and a path in it copied.
    print("\n".join(map(escape, text.split("\n"))), file=sys.stderr)


class _WarningNotes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(f"Warning: {record.getMessage()}")


@contextmanager
def showing_warnings() -> Iterator[None]:
    """Tell the person what the library logs, such as that erased text may remain in a file."""
    logger, handler = logging.getLogger("cleveragents"), _WarningNotes(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def safe_json(text: str) -> str:
    """The same JSON value, with the terminal controls that JSON allows as they are written as escapes."""
    return _UNSAFE_IN_JSON.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), text)


def json_line(value: Any) -> str:
    return safe_json(compact_json(value))


def write_json(value: Any) -> None:
    write([json_line(value)])


def write_json_array(items: Iterable[Any]) -> None:
    write(json_array(items))


def json_array(items: Iterable[Any]) -> Iterator[str]:
    """One item to a line, without holding them all."""
    lines = map(json_line, items)
    held = "[" + next(lines, "")
    for line in lines:
        yield held + ","
        held = " " + line
    yield held + "]"


def confirm(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        # The answer did not end with a line break on the screen, so the prompt needs one.
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        note("Nothing was changed." + ("" if answer else " Pass --yes to go ahead without being asked."))
        sys.exit(1)


def program() -> str:
    """What to type to run this program again; its virtual environment may not be active."""
    script, found = sys.argv[0], shutil.which("cleveragents")
    if script.endswith("__main__.py"):
        return f"{shlex.quote(sys.executable)} -m cleveragents"
    return "cleveragents" if found and os.path.realpath(found) == os.path.realpath(script) else shlex.quote(script)


@contextmanager
def working(description: str, unit: str = "entries") -> Iterator[Callable[[int], None]]:
    """On a terminal, show progress once the block proves slow. Yields a counter of the units handled."""
    handled = 0

    def advance(count: int) -> None:
        nonlocal handled
        handled += count

    def display() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            task = progress.add_task(label := escape(description))
            while not finished.wait(0.1):
                progress.update(task, description=f"{label}: {handled:,} {unit}" if handled else label)

    finished = threading.Event()
    with ExitStack() as stack:
        if sys.stderr.isatty():
            thread = threading.Thread(target=display)
            thread.start()
            stack.callback(thread.join)
            stack.callback(finished.set)
        yield advance
