"""A run's user, tags and metadata as the labels of its plan."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from cleveragents.application.services.decision_service import DecisionService
from cleveragents.codec.credentials import without_credentials
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.json_values import as_text

logger = logging.getLogger("cleveragents")
USER = "user"


def labels_of(
    user: object = None, tags: Iterable[str] | None = None, metadata: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Metadata that is not text becomes its JSON, and its `user_id` the user. Credentials and None are left out."""
    labels, given = {str(tag): "" for tag in tags or ()}, dict(metadata or {})
    user = given.pop("user_id", None) if user is None else user
    for name, value in without_credentials(given).items():
        labels[name] = as_text(value)
    return labels if user is None else labels | {USER: str(user)}


def label_plan(svc: DecisionService, plan_id: str, labels: Mapping[str, str], *, carries_on: bool) -> None:
    """The plan's user stays the one who began it, whoever approves a call or speaks later."""
    if USER in labels and (carries_on or USER in svc.get_labels(plan_id)):
        labels = {name: value for name, value in labels.items() if name != USER}
    try:
        if labels:
            svc.label_plan(plan_id, labels)
    except ValidationError:
        # Frameworks allow metadata of any size, and one such value should not cost the others or the run.
        for name, value in labels.items():
            try:
                svc.label_plan(plan_id, {name: value})
            except ValidationError as error:
                logger.warning("Some of a run's metadata was not kept as a label: %s", error)


def person_named(user_id: object) -> str:
    """The actor of a review. Frameworks do not check that an id is text."""
    return ("" if user_id is None else str(user_id).strip()) or "user"
