"""The vendor scenario, in six model calls.

The agent picks a vendor; in parallel it sends an unrelated email and has a helper look up the rules in two turns;
it gets a quote; it answers. The model words the email anew each time that it is asked.

    shop = Shop()
    with ModelServer(shop.reply) as server:
        agent = build_agent(framework, server, recorder, shop.tools, shop.helper_tools)
        agent.chat([TASK], thread="order-17")

To redo it for another vendor, correct the arguments of `pick_vendor`, keep `send_email` and repeat `get_quote`.
"""

from itertools import count

from ..model_server import Call, Reply
from .transcripts import since_user_spoke, transcript

TASK = "Order paper"
HELPERS_TASK = "Find the rules"


class Shop:
    """`done` lists each tool that really ran, as "tool(argument)". `while_running` is called inside each, with that."""

    def __init__(self):
        self.done, self.while_running = [], lambda call: None
        self.prices = {"Acme": 100, "Globex": 90, "Initech": 80}
        self.tools = [self.pick_vendor, self.send_email, self.get_quote]
        self.helper_tools = [self.look_up]
        self._wordings = count(1)

    def pick_vendor(self, name: str) -> str:
        """Pick the vendor."""
        self._note(f"pick_vendor({name})")
        return name

    def send_email(self, text: str) -> str:
        """Tell the stores."""
        self._note(f"send_email({text})")
        return "sent"

    def look_up(self, topic: str) -> str:
        """Look something up."""
        self._note(f"look_up({topic})")
        return "recycled only"

    def get_quote(self, name: str) -> str:
        """Get a vendor's quote."""
        self._note(f"get_quote({name})")
        return f"{name} asks {self.prices[name]}"

    def reply(self, request):
        said, since = since_user_spoke(transcript(request))
        results = [line.text for line in since if line.kind == "result"]
        if said == HELPERS_TASK:
            return Reply(f"Rules: {results[0]}") if results else Reply(calls=[Call("look_up", {"topic": "paper"})])
        if not said.startswith("Order"):
            return Reply(f"Noted: {said}")
        if not results:
            return Reply(calls=[Call("pick_vendor", {"name": "Acme"})])
        if len(results) == 1:
            email = Call("send_email", {"text": f"wording {next(self._wordings)}"})
            return Reply(calls=[email, Call("delegate", {"task": HELPERS_TASK})])
        if len(results) == 3:
            return Reply(calls=[Call("get_quote", {"name": results[0]})])
        return Reply(f"{results[3]}. {results[2]}.")

    def _note(self, call):
        self.done.append(call)
        self.while_running(call)
