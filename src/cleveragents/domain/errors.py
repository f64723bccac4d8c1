"""Every error that the library raises. No message holds recorded content or a password."""


class CleverAgentsError(Exception):
    """The base of all the library's errors.

    Args:
        message: What was wrong, where, and what to do.
        decision_id: The decision concerned, where there is one. It is kept as an attribute. On a `StorageError` from
            `record_decision` it is the id to retry with.
    """

    def __init__(self, message: str = "", decision_id: str | None = None) -> None:
        super().__init__(message)
        self.decision_id = decision_id


class ValidationError(CleverAgentsError, ValueError):
    """An argument cannot be stored or used as given."""


class BusinessRuleViolation(CleverAgentsError):
    """The call contradicts what the plan already holds."""


class DuplicateDecisionError(BusinessRuleViolation):
    """The decision id is already in use."""


class SequenceConflictError(BusinessRuleViolation):
    """`expected_sequence` is not the plan's next sequence number."""


class RepeatedEffectError(BusinessRuleViolation):
    """An irreversible step, or a tool in a re-run, would run a second time."""


class DivergenceError(CleverAgentsError):
    """A replayed run does not go as it was recorded, or would reach a model or a tool unchecked.

    Args:
        message: What differs, where, and what to do.
        decision_id: The nearest recorded decision, if there is one. It is kept as an attribute.
        diff: How the run differs from that. Unlike the message it holds content. It is kept as an attribute.
    """

    def __init__(self, message: str = "", decision_id: str | None = None, diff: str = "") -> None:
        super().__init__(message, decision_id)
        self.diff = diff


class WaitingError(CleverAgentsError):
    """A step waits for a person's answer. `decision_id` is the question to pass to `answer`."""


class ResourceNotFoundError(CleverAgentsError):
    """What was asked for does not exist."""


class DecisionNotFoundError(ResourceNotFoundError):
    """No decision has this id, or it was deleted."""


class StorageError(CleverAgentsError):
    """The database could not do what was asked."""


class CorruptRecordError(StorageError):
    """Stored bytes are damaged."""


class UnrecordedOutcomeError(StorageError):
    """A step's function succeeded, but its outcome could not be recorded. Do not do the work again.

    Args:
        message: What happened, and what becomes of the outcome.
        decision_id: The step's decision. It is kept as an attribute.
        result: What the function returned. It is kept as an attribute.
    """

    def __init__(self, message: str = "", decision_id: str | None = None, result: object = None) -> None:
        super().__init__(message, decision_id)
        self.result = result


class ConnectionLostError(StorageError):
    """The server went away; the same call may succeed later."""


class ServerSilentError(ConnectionLostError):
    """The server has not answered for the whole timeout, so there is no time left to try again."""


class CannotWriteError(StorageError):
    """The store takes no change at present, though it may still be read."""


class ReadOnlyError(CannotWriteError):
    """The file, server or role allows no writing."""


class LockTimeoutError(CannotWriteError):
    """A lock did not come free in time."""


# A change checks its rules before it writes. If it raises one of these and has not moved the plan's head, it has
# written nothing that needs to be rolled back.
REFUSALS = (ValidationError, BusinessRuleViolation, ResourceNotFoundError, CorruptRecordError)


def not_found(decision_id: str, field: str = "decision_id") -> DecisionNotFoundError:
    return DecisionNotFoundError(
        f"{field}: there is no decision {decision_id[:40]!r}; it was never recorded or has been deleted",
        decision_id,
    )


def duplicate(decision_id: str | None) -> DuplicateDecisionError:
    return DuplicateDecisionError(
        f"decision_id {decision_id or 'given'} is already in use; if this is a retry, the first try succeeded",
        decision_id,
    )


def lock_timeout(seconds: float) -> StorageError:
    return LockTimeoutError(
        f"another writer, or the database's maintenance, kept the write lock for more than {seconds:g} s; nothing "
        "was changed. End its transaction or raise UnitOfWork(timeout=...). A thread or task started inside "
        "transaction() cannot write until that block ends"
    )


def no_plan(plan_id: str) -> ResourceNotFoundError:
    return ResourceNotFoundError(f"there is no plan {plan_id!r}")
