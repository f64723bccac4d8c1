"""Runs the `cleveragents` command in this process, which is much quicker than starting one."""

import io
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest import mock

from cleveragents.presentation.cli import run


class Result(NamedTuple):
    status: int
    data: bytes
    errors: str

    @property
    def text(self):
        return self.data.decode()


def run_command(context, *arguments, answer=""):
    """`answer` is the text on standard input, or a function that gives it once it is asked for."""
    stdout, stderr = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    stdin = mock.Mock(readline=answer if callable(answer) else lambda: answer, isatty=lambda: False)
    environment = {"COLUMNS": "80", "CLEVERAGENTS_DATABASE_URL": context.backend.url or "none.db"}
    with (
        mock.patch.multiple("sys", argv=["cleveragents", *arguments], stdin=stdin),
        mock.patch.dict(os.environ, environment),
        chdir(context.tmp),
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        try:
            run()
        except SystemExit as end:
            stdout.flush()
            return Result(end.code, stdout.buffer.getvalue(), stderr.getvalue())
    raise AssertionError("the command ended without a status")
