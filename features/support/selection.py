"""Which scenarios run, and on which back ends."""

from behave.model import Rule, Scenario, ScenarioOutline, copy_and_reset_steps

ONLY_WHEN_NAMED = ("soak", "traced", "citus")
BACKENDS_BY_TAG = {
    "memory": {"memory"},
    "sqlite": {"sqlite"},
    "postgres": {"postgres"},
    "persistent": {"sqlite", "postgres"},
}


def expand(container, config, backends):
    """Replace each scenario of a feature or rule with one copy for each of its back ends.

    What was not asked for is dropped, so that "skipped" only ever means "could not run".
    """
    items = []
    for item in container.run_items:
        if isinstance(item, Rule):
            expand(item, config, backends)
            items.append(item)
            continue
        for scenario in item.scenarios if isinstance(item, ScenarioOutline) else [item]:
            if scenario.should_run(config) and _is_asked_for(scenario, config):
                items += [_copy(scenario, name) for name in backends if name in _backends(scenario, backends)]
    container.run_items = items
    container.scenarios = [item for item in items if not isinstance(item, Rule)]


def _is_asked_for(scenario, config):
    return all(tag in str(config.tags) for tag in ONLY_WHEN_NAMED if tag in scenario.effective_tags)


def _backends(statement, default):
    """The nearest tags decide: a scenario's own, else its rule's, else its feature's."""
    if statement is None:
        return default
    named = {name for tag in statement.tags for name in BACKENDS_BY_TAG.get(tag, ())}
    return named or _backends(statement.parent, default)


def _copy(scenario, backend):
    copy = Scenario(
        scenario.filename,
        scenario.line,
        scenario.keyword,
        f"{scenario.name} [{backend}]",
        scenario.tags,
        copy_and_reset_steps(scenario.steps),
        parent=scenario.parent,
        background=scenario.background,
        background_steps=copy_and_reset_steps(scenario.background_steps),
    )
    copy.feature, copy.backend = scenario.feature, backend
    return copy
