"""How a step of a run is written to, and read from, its decision's `metadata`."""

from typing import NamedTuple

from pydantic import Field, StrictBool, StrictInt, StrictStr

from cleveragents.domain.models.core.base import MetadataModel


class Fingerprints(NamedTuple):
    """What a step is recognised by. They are numbers, which redaction leaves as they are.

    Attributes:
        key: Equal for all attempts at one step of one plan.
        arguments: Equal for the attempts that were given equal arguments.
    """

    key: StrictInt
    arguments: StrictInt


class StepMetadata(MetadataModel):
    """The keys that mark a decision as an attempt at a step."""

    step: StrictStr | None = Field(default=None, description="The step's key, for people to read. It may be redacted.")
    fingerprint: Fingerprints | None = Field(
        default=None, description="The hashes of the key and arguments, unredacted."
    )
    irreversible: StrictBool | None = Field(
        default=None, description="True if the step must not run a second time unasked."
    )


STEP_KEYS = frozenset(StepMetadata.model_fields)
"""The keys of `metadata` that describe a step."""
