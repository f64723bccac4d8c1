"""The vendor scenario's agent with its server, and what each block that it ran in came to."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

from cleveragents import CleverAgentsError

from ..model_server import ModelServer
from ..phrases import PLAN
from . import build_agent, recorder_class
from .vendor import TASK, Shop


@dataclass
class Attempt:
    """`asked` counts the requests that reached the server, and `ran` lists the tools that really ran."""

    block: object = None
    answers: list | None = None
    error: Exception | None = None
    asked: int = 0
    ran: list = field(default_factory=list)
    has_written: bool = False


class Buyer:
    """Its agent is built anew for each run, from `framework`, `options` and the shop's tools as they then are."""

    def __init__(self, framework):
        self.framework, self.options, self.shop = framework, {}, Shop()
        self.server = ModelServer(lambda request: self.script(request)).start()
        self.script = self.shop.reply
        self.attempt = None

    def agent(self, svc):
        """With None it has no recorder."""
        recorder = svc and recorder_class(self.framework)(svc)
        return build_agent(
            self.framework, self.server, recorder, self.shop.tools, self.shop.helper_tools, **self.options
        )

    def record(self, svc, turns=(TASK,), thread=PLAN):
        return self.agent(svc).chat(turns, thread)

    @contextmanager
    def attempting(self, svc, plan_id=PLAN):
        """Notes in `attempt` what happens inside, and any error of the library's."""
        asked, done, head = len(self.server.exchanges), len(self.shop.done), svc.get_head(plan_id)
        self.attempt = attempt = Attempt()
        try:
            yield attempt
        except CleverAgentsError as error:
            attempt.error = error
        attempt.asked, attempt.ran = len(self.server.exchanges) - asked, self.shop.done[done:]
        attempt.has_written = svc.get_head(plan_id) != head

    def run_in(self, svc, method, program=None, plan_id=PLAN, **options):
        """`method` is "replay" or "rerun". `program` is given the block, and by default goes through its user turns."""
        program = program or (lambda block: self.agent(svc).chat(block.user_turns, PLAN))
        with self.attempting(svc, plan_id) as attempt, getattr(svc, method)(plan_id, **options) as attempt.block:
            attempt.answers = program(attempt.block)
        return attempt


def short(decision):
    """A call as the shop notes it, or else what was said."""
    call = decision.call
    return (
        f"{call.name}({', '.join(each for each in call.arguments.values() if isinstance(each, str))})"
        if call
        else decision.chosen_option
    )


def assert_lists(found, listed):
    """In any order, since parallel calls have none."""
    expected = [] if listed == "nothing" else listed.strip('"').split(", ")
    assert Counter(found) == Counter(expected), found
