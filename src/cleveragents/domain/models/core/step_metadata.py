"""How a step of a run is written to, and read from, its decision's `metadata`."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import Field, StrictBool, StrictInt, StrictStr

from cleveragents.domain.models.core.base import MetadataModel

NEVER_STARTED = "Cancelled before it began"
"""The error of a step whose intent was recorded, but whose function was never called."""


class Fingerprints(NamedTuple):
    """What a step is recognised by. They are numbers, which redaction leaves as they are.

    Attributes:
        key: Equal for all attempts at one step of one plan.
        arguments: Equal for the attempts that were given equal arguments.
    """

    key: StrictInt
    arguments: StrictInt


class FunctionPrints(NamedTuple):
    """What tells a step's work from other work under the same key.

    Attributes:
        work: A hash of the question, the function's name, and what `partial` or a lambda has bound to it.
        module: A hash of the function's module, or 0 in the main script, which has another name when it is imported.
    """

    work: StrictInt
    module: StrictInt

    def matches(self, other: "FunctionPrints") -> bool:
        return self.work == other.work and (self.module == other.module or 0 in (self.module, other.module))


class Worker(NamedTuple):
    """The process that began an irreversible step.

    Attributes:
        machine: A hash that is equal for processes that can see each other.
        process: Its id on that machine.
    """

    machine: StrictInt
    process: StrictInt


class StepMetadata(MetadataModel):
    """The keys that mark a decision as an attempt at a step."""

    step: StrictStr | None = Field(default=None, description="The step's key, for people to read. It may be redacted.")
    fingerprint: Fingerprints | None = Field(
        default=None, description="The hashes of the key and arguments, unredacted."
    )
    erased_key: list[StrictStr] | None = Field(
        default=None, description="If text was erased from the key, the parts around it. The key's hash is then random."
    )
    function_fingerprint: FunctionPrints | None = Field(
        default=None, description="The hashes of the function and question. Release 0.1.0 kept none."
    )
    irreversible: StrictBool | None = Field(
        default=None, description="True if the step must not run a second time unasked."
    )
    nested_step: StrictBool | None = Field(
        default=None, description="True if the step was taken inside the function of its parent."
    )
    reused_from: StrictStr | None = Field(
        default=None, description="The decision whose value this one carries over. Nothing ran for this one."
    )
    step_worker: Worker | None = Field(default=None, description="Who began it, to tell running from cut off.")
    awaits_answer: StrictBool | None = Field(default=None, description="True for a question put to a person.")
    option_fingerprints: list[StrictInt] | None = Field(
        default=None, description="The hashes of a question's real options, if redaction changed any of them."
    )
    option_number: StrictInt | None = Field(
        default=None, description="Which of such a question's options this answer is, from 0."
    )
    under_redaction: StrictBool | None = Field(default=None, description="True if it was recorded with a redactor.")
    choice_redacted: StrictBool | None = Field(
        default=None, description="True if redaction changed the choice, so that it must not be passed on."
    )

    def for_successor(self) -> "StepMetadata":
        """Leave out what is true of this attempt alone.

        Returns:
            The keys that an answer, a correction or a carried-over copy takes from it.
        """
        of_asking = "awaits_answer", "option_fingerprints", "option_number"
        return self.model_copy(update=dict.fromkeys(("reused_from", "step_worker", "choice_redacted", *of_asking)))


STEP_KEYS = frozenset(StepMetadata.model_fields)
"""The keys of `metadata` that describe a step."""


def is_nested(metadata: Mapping[str, object]) -> bool:
    """`StepMetadata.nested_step` without building the model, for walks over a whole plan."""
    return metadata.get("nested_step") is True


def asks_a_person(metadata: dict[str, object]) -> bool:
    """`StepMetadata.awaits_answer` without building the model, for each decision that is written."""
    return metadata.get("awaits_answer") is True and "fingerprint" in metadata
