"""The service's method for comparing two runs."""

from cleveragents.application.comparison.deeds import Deed, deeds_of
from cleveragents.application.comparison.pairing import compare, parting
from cleveragents.application.services.reading import ReadingMethods
from cleveragents.domain.errors import ResourceNotFoundError
from cleveragents.domain.models.core.plan_diff import PlanDiff


class ComparingMethods(ReadingMethods):
    """Part of `DecisionService`."""

    def diff_plans(self, first: str, second: str) -> PlanDiff:
        """Align two runs by what was done, and find where they first part.

        A call is compared by its tool, arguments and result, and any other step by what was said or chosen and its
        result. Ids, times, tokens, models, reasons and the order of parallel calls do not count.

        Args:
            first: The plan to compare from.
            second: The plan to compare to.

        Returns:
            The standing steps of both, side by side.

        Raises:
            ResourceNotFoundError: One of the plans does not exist.
            ValidationError: An argument cannot be a plan's id.
            StorageError: The database failed.
        """
        steps = compare(self._deeds(first), self._deeds(second))
        return PlanDiff(
            first_plan_id=first,
            second_plan_id=second,
            steps=steps,
            parts_at=parting(steps),
            calls_part_at=parting(steps, calls_only=True),
        )

    def _deeds(self, plan_id: str) -> list[Deed]:
        decisions = self.list_decisions(plan_id)
        if not decisions and not self.get_next_sequence(plan_id):
            raise ResourceNotFoundError(f"there is no plan {plan_id!r}; `list_plans` lists them")
        return deeds_of(self, decisions)
