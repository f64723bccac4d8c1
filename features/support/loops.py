"""Scenario steps that run in an event loop."""

import asyncio
from functools import wraps

import cleveragents

PATIENCE = 20


def in_loop(step):
    """Run an async step; a deadlock becomes a failure."""

    @wraps(step)
    def run(context, **arguments):
        asyncio.run(asyncio.wait_for(step(context, **arguments), PATIENCE))

    return run


def open_async(context, settings=None):
    url = context.backend.url
    aio = cleveragents.AsyncDecisionService(settings, url and cleveragents.UnitOfWork(url))
    context.add_cleanup(lambda: asyncio.run(aio.close()))
    return aio


async def error_of(awaitable):
    (outcome,) = await asyncio.gather(awaitable, return_exceptions=True)
    assert isinstance(outcome, BaseException), f"the call gave {outcome!r}"
    return outcome
