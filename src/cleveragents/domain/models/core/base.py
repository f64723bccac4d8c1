"""What the domain's models have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import pydantic
from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    """A model that cannot be changed, refuses unknown fields, and quotes no user data in its errors."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    if TYPE_CHECKING:
        # For the models that take their fields by position too.
        def __init__(self, **fields: Any) -> None: ...


class MetadataModel(FrozenModel):
    """Some keys of a decision's `metadata`. Each field is named as its key, and is None when the key is absent."""

    model_config = ConfigDict(extra="ignore")

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        """Read this model's keys.

        Args:
            metadata: A decision's metadata. Users may record anything under any key, so a value of another type
                than the field's is taken to be their own, and is not read.

        Returns:
            The fields that the metadata holds.
        """
        try:
            return cls.model_validate(metadata)
        except pydantic.ValidationError as error:
            foreign = {problem["loc"][0] for problem in error.errors()}
            return cls.model_validate({key: value for key, value in metadata.items() if key not in foreign})

    def to_metadata(self) -> dict[str, Any]:
        """Write this model's keys.

        Returns:
            The fields that are not None, by key.
        """
        return {key: value for key, value in vars(self).items() if value is not None}

    def removed_from(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        """Leave this model's keys out.

        Args:
            metadata: A decision's metadata.

        Returns:
            A copy without the keys that `to_metadata` would write.
        """
        written = self.to_metadata()
        return {key: value for key, value in metadata.items() if key not in written}
