"""A plain loop that is taken one act at a time, by one Conversation or several."""

from support.workers import service

from cleveragents import Conversation

PLAN = "clerk"
TASK = {"role": "user", "content": "Refund me"}


def start_elsewhere(url, call_id):
    with service(url) as svc:
        Conversation(svc, PLAN, actor="clerk").start(call_id)


class Clerk:
    def __init__(self, svc, sums):
        self.svc, self.conversations = svc, {}
        uses = [{"type": "tool_use", "id": key, "name": "refund", "input": {"sum": due}} for key, due in sums.items()]
        results = [{"type": "tool_result", "tool_use_id": key, "content": f"told {key}"} for key in sums]
        self.messages = [TASK, {"role": "assistant", "content": uses}, {"role": "user", "content": results}]
        self.conversation("first").turn([TASK], self.messages[1])

    def conversation(self, name):
        if name not in self.conversations:
            self.conversations[name] = Conversation(self.svc, PLAN, actor="clerk")
        return self.conversations[name]

    def act(self, name, does, call, value):
        chat = self.conversation(name)
        {
            "approve": lambda: chat.review(call, approved=True, actor=value),
            "edit": lambda: chat.review(call, approved=True, actor="maria", arguments={"sum": int(value)}),
            "block": lambda: chat.block(call, value),
            "pause": chat.pause,
            "start": lambda: chat.start(call, {"sum": int(value)} if value else None),
            "result": lambda: chat.result(call, value),
            "turn": lambda: chat.turn(self.messages, {"role": "assistant", "content": "Done."}),
        }[does]()
