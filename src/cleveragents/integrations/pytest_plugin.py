"""The ``decision_service`` fixture, the ``replay`` marker, and the plans' trees in the report of a test that fails."""

# Every pytest run in the environment loads this file, so the library loads only when a fixture or the marker is used.
# The hooks are wrappers of the older style, since the newer would break every run under pytest 7 with an older pluggy.
from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cleveragents import DecisionService
    from cleveragents.integrations.pytest_replay import ReplayedTest

_PROVIDERS = "ANTHROPIC AZURE_OPENAI CO COHERE DEEPSEEK FIREWORKS GOOGLE GROQ MISTRAL OPENAI OPENROUTER TOGETHER XAI"
_OFFLINE = {f"{provider}_API_KEY": "no-key-in-a-replay" for provider in _PROVIDERS.split()}
# Once it has a key, OpenAI Agents sends traces with it.
_OFFLINE["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

_SERVICE = pytest.StashKey["DecisionService"]()
_REPLAYED = pytest.StashKey["ReplayedTest"]()
_HAS_FAILED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cleveragents").addoption(
        "--record-replays",
        action="store_true",
        help="Run the tests marked `replay` with the real model and tools, and replace the file of each that passes.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "replay(path, ignore=[regex, ...]): run the test's agent offline, against an exported plan."
    )


@pytest.fixture
def decision_service(request: pytest.FixtureRequest) -> Iterator[DecisionService]:
    """A fresh DecisionService in memory. In a test marked `replay`, it holds that plan."""
    from cleveragents import DecisionService

    with DecisionService() as svc:
        request.node.stash[_SERVICE] = svc
        yield svc
        del request.node.stash[_SERVICE]


@pytest.fixture
def replay(_cleveragents_replay: ReplayedTest | None) -> ReplayedTest:
    """In a test marked `replay`: its `user_turns`, `plan_id`, `path` and `is_recording`."""
    if _cleveragents_replay is None:
        pytest.fail('The replay fixture needs the marker, as in @pytest.mark.replay("order-17.jsonl")', pytrace=False)
    return _cleveragents_replay


@pytest.fixture(autouse=True)
def _cleveragents_replay(request: pytest.FixtureRequest) -> Iterator[ReplayedTest | None]:
    test = request.node
    if not (isinstance(test, pytest.Function) and (mark := test.get_closest_marker("replay"))):
        yield None
        return
    from cleveragents.integrations.pytest_replay import ReplayedTest

    svc = request.getfixturevalue("decision_service")
    replayed = ReplayedTest(test, mark, getattr(svc, "sync", svc), is_recording=_is_recording(test))
    test.stash[_REPLAYED], test.stash[_HAS_FAILED] = replayed, False
    with replayed.in_place():
        yield replayed
    del test.stash[_REPLAYED]
    if not test.stash[_HAS_FAILED]:
        replayed.save()


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    # Agents are often built on import, before any marker can be seen, so the file's text has to tell.
    has_marker = False
    if isinstance(collector, pytest.Module):
        with suppress(OSError):  # Pytest reports a file that it cannot read.
            has_marker = b"mark.replay" in collector.path.read_bytes()
    with _without_keys(has_marker and not _is_recording(collector)):
        yield


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    with _without_keys(item.get_closest_marker("replay") is not None and not _is_recording(item)):
        yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    svc, replayed = item.stash.get(_SERVICE, None), item.stash.get(_REPLAYED, None)
    if replayed and not report.passed:
        item.stash[_HAS_FAILED] = True
    # A divergence is told by its diff, which the tree of a long run would push off the screen.
    if report.failed and svc is not None and not (replayed and replayed.has_diverged):
        from cleveragents import CleverAgentsError, format_tree
        from cleveragents.application.services.finding import plan_ids_of

        try:
            report.sections += [(f"Decisions in {plan!r}", format_tree(svc, plan)) for plan in plan_ids_of(svc)]
        except CleverAgentsError as error:
            # The test may have closed the service, and raising here would end the whole run.
            report.sections.append(("Decisions could not be shown", str(error)))


def _is_recording(node: pytest.Item | pytest.Collector) -> bool:
    return bool(node.config.getoption("record_replays"))


@contextmanager
def _without_keys(is_replay: bool) -> Iterator[None]:
    """Providers' clients want a key as soon as they are built, so each that is missing gets a dummy for a while."""
    earlier = {name: os.environ.get(name) for name in _OFFLINE if is_replay and not os.environ.get(name)}
    os.environ.update({name: _OFFLINE[name] for name in earlier})
    try:
        yield
    finally:
        for name, value in earlier.items():
            if os.environ.get(name) == _OFFLINE[name]:
                del os.environ[name]
                os.environ.update({} if value is None else {name: value})
