"""Joins labels to those that a plan has."""

import time
from collections.abc import Mapping

from cleveragents.application.backend import Backend
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.redaction import Redactor
from cleveragents.domain.arguments import check_text
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.labels import USER, Label, check_label, check_label_count, values_of
from cleveragents.domain.settings import Settings


def label_plan(backend: Backend, plan_id: str, labels: object, settings: Settings) -> None:
    given = _storable(labels, Redactor(settings))
    if not given:
        return
    # Looking first takes no lock, so labels that are already there wait for no writer.
    if not backend.blocks.current():
        held = backend.read.lookup(lambda store: store.labels.of(plan_id))
        if given.items() <= values_of(held).items():
            return

    def join(plan: CachedPlan) -> None:
        now = time.time_ns() // 1000
        join_labels(plan, {name: (value, now) for name, value in given.items()})

    backend.write.change(plan_id, join, brief=True)


def join_labels(plan: CachedPlan, given: Mapping[str, tuple[str, int]]) -> None:
    """Store what is new among these values, each with the time that it was given. The plan is locked."""
    store = plan.transaction.labels
    held = store.of(plan.plan_id)
    check_label_count(len(held.keys() | given.keys()))
    added: dict[str, Label] = {}
    replaced: dict[str, Label] = {}
    end = max((label.position + 1 for label in held.values()), default=0)
    for name, (value, given_at) in given.items():
        if name not in held:
            added[name] = Label(end + len(added), value, given_at)
        elif held[name].value != value:
            replaced[name] = Label(held[name].position, value, given_at)
    if added or replaced:
        plan.relabelled = True
        store.put(plan.plan_id, added, replaced)


def _storable(labels: object, redactor: Redactor) -> dict[str, str]:
    if not isinstance(labels, Mapping):
        raise ValidationError(
            f'labels must map text to text, such as {{"user": "ada", "urgent": ""}}, not be a {type(labels).__name__}'
        )
    check_label_count(len(labels))
    storable: dict[str, str] = {}
    for given_name, given_value in labels.items():
        check_text(given_name, "a label's name")
        # The library's own name and a tag's empty value mean something, and hold no secret.
        name = given_name if given_name == USER else redactor.text(given_name)
        name, _ = check_label(name, "")
        value = check_text(given_value, f"labels[{name!r}]") and redactor.text(given_value)
        name, value = check_label(name, value)
        if storable.setdefault(name, value) != value:
            raise ValidationError(f"Settings.redact gives two labels the name {name!r}; put secrets in values instead")
    return storable
