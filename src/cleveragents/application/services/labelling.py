"""The service's methods for a plan's labels."""

from collections.abc import Mapping

from cleveragents.application import labelling
from cleveragents.application.backend import Backend
from cleveragents.domain.arguments import check_plan_id
from cleveragents.domain.labels import values_of
from cleveragents.domain.settings import Settings


class LabellingMethods:
    """Part of `DecisionService`."""

    settings: Settings
    _backend: Backend

    def label_plan(self, plan_id: str, labels: Mapping[str, str]) -> None:
        """Add labels to a plan. Labels that it already has write nothing. Its head does not change.

        Args:
            plan_id: The plan. If it has no decision yet, the labels wait for its first.
            labels: Names of up to 128 characters, each with a value of up to 512. A value replaces the one that its
                name had, and an empty one makes a tag.

        Raises:
            ValidationError: A label cannot be stored, or the plan would have more than 256.
            StorageError: The database failed. It is safe to call again.
        """
        labelling.label_plan(self._backend, check_plan_id(plan_id, self.settings), labels, self.settings)

    def get_labels(self, plan_id: str) -> dict[str, str]:
        """Get one plan's labels.

        Args:
            plan_id: The plan.

        Returns:
            The values by name, in the order that the names were first given. An unknown plan has none.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        plan_id = check_plan_id(plan_id, self.settings)
        return values_of(self._backend.read.lookup(lambda store: store.labels.of(plan_id), plan_id))
