"""The vendor scenario on each framework: corrected and re-run, and once under redaction."""

from contextlib import contextmanager

from cleveragents import Settings

from ..replays.buyer import Buyer

# Between them they have the native replies of all three APIs.
APIS = {"LangGraph": "messages", "Pydantic AI": "chat", "OpenAI Agents": "responses"}
TURNS = ("Order paper from Acme", "Thanks")
REDACTING = Settings(redact=lambda text: text.replace("Acme", "[vendor]"))
REDACTED_PLAN, REDACTED_FRAMEWORK = "redacted", "Pydantic AI"


@contextmanager
def buyer_on(framework):
    buyer = Buyer(framework)
    buyer.options = {"api": APIS[framework]}
    try:
        yield buyer
    finally:
        buyer.server.stop()


def record_agents(open_service):
    """Each framework's plan has its name."""
    for framework in APIS:
        with open_service(None) as svc, buyer_on(framework) as buyer:
            buyer.record(svc, TURNS, framework)
            pick = svc.list_effects(framework)[0]
            svc.correct_decision(pick.decision_id, arguments={"name": "Globex"}, reason="Acme is barred", actor="ada")
            rerun = buyer.run_in(svc, "rerun", plan_id=framework, keep={"send_email"}, repeat={"get_quote", "delegate"})
            assert rerun.error is None, rerun.error
    with open_service(REDACTING) as svc, buyer_on(REDACTED_FRAMEWORK) as buyer:
        buyer.record(svc, TURNS, REDACTED_PLAN)


def replay_offline(svc, framework, plan_id):
    """Returns the agent's answers. Its server and tools are there only to show that nothing reaches them."""
    with buyer_on(framework) as buyer:
        replay = buyer.run_in(svc, "replay", lambda _: buyer.agent(svc).chat(TURNS, plan_id), plan_id)
    assert replay.error is None, f"{plan_id}: {replay.error}"
    assert (replay.asked, replay.ran, replay.has_written) == (0, [], False), replay
    return replay.answers
