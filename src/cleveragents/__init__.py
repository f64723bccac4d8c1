"""Record why an agent did what it did, correct one decision, and redo only what depended on it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cleveragents.application.runs.run import AsyncRun as AsyncRun
    from cleveragents.application.runs.run import Run as Run
    from cleveragents.application.services.async_service import AsyncDecisionService as AsyncDecisionService
    from cleveragents.application.services.decision_service import DecisionService as DecisionService
    from cleveragents.application.services.snapshot_store import SnapshotStore as SnapshotStore
    from cleveragents.domain.errors import BusinessRuleViolation as BusinessRuleViolation
    from cleveragents.domain.errors import CleverAgentsError as CleverAgentsError
    from cleveragents.domain.errors import CorruptRecordError as CorruptRecordError
    from cleveragents.domain.errors import DecisionNotFoundError as DecisionNotFoundError
    from cleveragents.domain.errors import DuplicateDecisionError as DuplicateDecisionError
    from cleveragents.domain.errors import RepeatedEffectError as RepeatedEffectError
    from cleveragents.domain.errors import ResourceNotFoundError as ResourceNotFoundError
    from cleveragents.domain.errors import SequenceConflictError as SequenceConflictError
    from cleveragents.domain.errors import StorageError as StorageError
    from cleveragents.domain.errors import ValidationError as ValidationError
    from cleveragents.domain.models.core.decision import ArtifactRef as ArtifactRef
    from cleveragents.domain.models.core.decision import ContextSnapshot as ContextSnapshot
    from cleveragents.domain.models.core.decision import Decision as Decision
    from cleveragents.domain.models.core.decision import DecisionType as DecisionType
    from cleveragents.domain.models.core.decision import Outcome as Outcome
    from cleveragents.domain.models.core.results import Links as Links
    from cleveragents.domain.models.core.results import PlanSummary as PlanSummary
    from cleveragents.domain.models.core.results import VerificationReport as VerificationReport
    from cleveragents.domain.models.core.steps import Choice as Choice
    from cleveragents.domain.models.core.steps import Step as Step
    from cleveragents.domain.settings import Settings as Settings
    from cleveragents.formats.archive import is_archive as is_archive
    from cleveragents.formats.archive import read_archive as read_archive
    from cleveragents.formats.archive import verify_archive as verify_archive
    from cleveragents.formats.archive import write_archive as write_archive
    from cleveragents.formats.exporting import export_plan as export_plan
    from cleveragents.formats.importing import ImportedRun as ImportedRun
    from cleveragents.formats.importing import import_file as import_file
    from cleveragents.formats.turns import Conversation as Conversation
    from cleveragents.formats.turns import Reply as Reply
    from cleveragents.formats.turns import ToolCall as ToolCall
    from cleveragents.infrastructure.database.repositories import DecisionRepository as DecisionRepository
    from cleveragents.infrastructure.database.tables import include_name as include_name
    from cleveragents.infrastructure.database.unit_of_work import UnitOfWork as UnitOfWork
    from cleveragents.presentation.terminal import format_tree as format_tree
    from cleveragents.presentation.web import ReportSummary as ReportSummary
    from cleveragents.presentation.web import write_report as write_report

# Names load on first use, so the in-memory mode and `--help` never pay for the database stack.
_EXPORTS = {
    "application.runs.run": "AsyncRun Run",
    "application.services.async_service": "AsyncDecisionService",
    "application.services.decision_service": "DecisionService",
    "application.services.snapshot_store": "SnapshotStore",
    "domain.errors": (
        "BusinessRuleViolation CleverAgentsError CorruptRecordError DecisionNotFoundError "
        "DuplicateDecisionError RepeatedEffectError ResourceNotFoundError SequenceConflictError "
        "StorageError ValidationError"
    ),
    "domain.models.core.decision": "ArtifactRef ContextSnapshot Decision DecisionType Outcome",
    "domain.models.core.results": "Links PlanSummary VerificationReport",
    "domain.models.core.steps": "Choice Step",
    "domain.settings": "Settings",
    "infrastructure.database.repositories": "DecisionRepository",
    "infrastructure.database.tables": "include_name",
    "infrastructure.database.unit_of_work": "UnitOfWork",
    "formats.archive": "is_archive read_archive verify_archive write_archive",
    "formats.exporting": "export_plan",
    "formats.importing": "ImportedRun import_file",
    "formats.turns": "Conversation Reply ToolCall",
    "presentation.web": "ReportSummary write_report",
    "presentation.terminal": "format_tree",
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
