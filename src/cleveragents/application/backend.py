"""A store with all that a service puts in front of it."""

from cleveragents.application.blocks import Blocks
from cleveragents.application.cache import PlanCache
from cleveragents.application.held_outcomes import HeldOutcomes
from cleveragents.application.ports import Store
from cleveragents.application.reader import Reader
from cleveragents.application.retries import Retrier
from cleveragents.application.writer import Writer
from cleveragents.domain.errors import BusinessRuleViolation


class Backend:
    """Safe to share between threads."""

    def __init__(self, store: Store, cache_bytes: int) -> None:
        self.store = store
        self.cache = PlanCache(cache_bytes)
        self.retrier = Retrier(store)
        self.blocks = Blocks(self.retrier, self.cache)
        self.read = Reader(self.retrier, self.cache, self.blocks)
        self.write = Writer(self.retrier, self.cache, self.blocks, self.read)
        self.held_outcomes = HeldOutcomes(self.write)

    def close(self) -> None:
        if self.blocks.current():
            raise BusinessRuleViolation("close() was called inside transaction(); end the block first")
        if not self.retrier.is_closed:
            self.held_outcomes.close()
            self.retrier.is_closed = True
            self.cache.clear()
            self.store.close()
