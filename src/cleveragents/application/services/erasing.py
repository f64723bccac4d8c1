"""The service's methods that erase a text."""

from collections.abc import Callable, Mapping

from cleveragents.application.backend import Backend
from cleveragents.application.erasure.hidden import HiddenText
from cleveragents.application.erasure.sweep import erase_text
from cleveragents.application.erasure.texts import TextEraser
from cleveragents.application.finding.filtering import check_filters
from cleveragents.application.redaction import Redactor
from cleveragents.domain.arguments import check_non_blank, check_text
from cleveragents.domain.models.core.results import TextInPlan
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
        labels: Mapping[str, str] | None = None,
        whole_word: bool = False,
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
            labels: Only in the plans that have each of these labels.
            whole_word: Leave it where a letter or digit goes on from it, as "Mia" in "Miami".
            dry_run: Only find it.
            progress: Called after each plan with its id, and the ids of its changed decisions. Those are None if the
                plan does not hold the text, and empty if only its labels do.

        Returns:
            The ids of the decisions changed, by plan and then in order.

        Raises:
            ValidationError: `text` is blank, `replacement` contains it, or `labels` is no mapping of texts.
            CorruptRecordError: Some plans are damaged, and were left as they are. All others are done.
            StorageError: The database failed. The plans before that stay erased; call it again for the rest.
        """
        eraser = _eraser(text, replacement, whole_word)
        found = self._sweep(eraser, plan_id, labels, dry_run, progress)
        return [decision_id for plan in found for decision_id in plan.decision_ids]

    def preview_erasure(
        self,
        text: str,
        *,
        replacement: str = "[erased]",
        plan_id: str | None = None,
        labels: Mapping[str, str] | None = None,
        whole_word: bool = False,
        progress: Callable[[str, list[str] | None], object] | None = None,
    ) -> list[TextInPlan]:
        """Find the plans and the words that `erase_text` would change, given the same arguments.

        Args:
            text: The exact text.
            replacement: What would take its place.
            plan_id: Only in this plan.
            labels: Only in the plans that have each of these labels.
            whole_word: Leave it where a letter or digit goes on from it.
            progress: As for `erase_text`.

        Returns:
            An item for each plan that holds the text.

        Raises:
            ValidationError: `erase_text` would refuse an argument.
            CorruptRecordError: Some plans are damaged.
            StorageError: The database failed.
        """
        eraser = _eraser(text, replacement, whole_word)
        return self._sweep(eraser, plan_id, labels, True, progress)

    def _sweep(
        self,
        eraser: TextEraser,
        plan_id: str | None,
        labels: Mapping[str, str] | None,
        dry_run: bool,
        progress: Callable[[str, list[str] | None], object] | None,
    ) -> list[TextInPlan]:
        among = check_filters({"plan_id": plan_id, "labels": labels}, self.settings)
        hidden = HiddenText(eraser.sought, Redactor(self.settings))
        return erase_text(self._backend, eraser, hidden, among, dry_run=dry_run, progress=progress)


def _eraser(text: str, replacement: str, whole_word: bool) -> TextEraser:
    return TextEraser(check_non_blank(text, "text"), check_text(replacement, "replacement"), whole_word=whole_word)
