"""The service's method that erases a text."""

from collections.abc import Callable

from cleveragents.application.backend import Backend
from cleveragents.application.erasure.hidden import HiddenText
from cleveragents.application.erasure.sweep import erase_text
from cleveragents.application.erasure.texts import TextEraser
from cleveragents.application.redaction import Redactor
from cleveragents.domain.arguments import check_non_blank, check_plan_id, check_text
from cleveragents.domain.settings import Settings


class ErasingMethods:
    """Part of `DecisionService`."""

    settings: Settings
    _backend: Backend

    def erase_text(
        self,
        text: str,
        *,
        replacement: str = "[erased]",
        plan_id: str | None = None,
        dry_run: bool = False,
        progress: Callable[[str, list[str] | None], object] | None = None,
    ) -> list[str]:
        """Replace a text in every field, result, label and context, with one commit for each plan.

        The decisions stay, earlier heads still verify, and irreversible steps stay guarded. A plan's id cannot change,
        so a warning is logged if one holds the text.

        Args:
            text: The exact text. It is also found escaped, encoded, cut short, or as a number.
            replacement: What takes its place.
            plan_id: Only in this plan.
            dry_run: Only find it.
            progress: Called after each plan with its id, and the ids of its changed decisions. Those are None if the
                plan does not hold the text, and empty if only its labels do.

        Returns:
            The ids of the decisions changed, by plan and then in order.

        Raises:
            ValidationError: `text` is blank, or `replacement` contains it.
            CorruptRecordError: Some plans are damaged, and were left as they are. All others are done.
            StorageError: The database failed. The plans before that stay erased; call it again for the rest.
        """
        eraser = TextEraser(check_non_blank(text, "text"), check_text(replacement, "replacement"))
        only = None if plan_id is None else check_plan_id(plan_id, self.settings)
        hidden = HiddenText(text, Redactor(self.settings))
        return erase_text(self._backend, eraser, hidden, only, dry_run=dry_run, progress=progress)
