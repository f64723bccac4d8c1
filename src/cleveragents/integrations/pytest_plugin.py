"""The ``decision_service`` fixture, and its plans' trees in the report of a test that fails."""

# Every pytest run in the environment loads this file, so the library loads only when the fixture is used.
from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from cleveragents import DecisionService


@pytest.fixture
def decision_service(request: pytest.FixtureRequest) -> Iterator[DecisionService]:
    """A fresh DecisionService in memory."""
    from cleveragents import DecisionService

    with DecisionService() as svc:
        request.node._decision_service = svc
        yield svc
        del request.node._decision_service


# This is the older style of wrapper, since the newer would break every run under pytest 7 with an older pluggy.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    svc = getattr(item, "_decision_service", None)
    if report.failed and svc is not None:
        from cleveragents import CleverAgentsError, format_tree

        try:
            report.sections += [(f"Decisions in {p.plan_id!r}", format_tree(svc, p.plan_id)) for p in svc.list_plans()]
        except CleverAgentsError as error:
            # The test may have closed the service, and raising here would end the whole run.
            report.sections.append(("Decisions could not be shown", str(error)))
