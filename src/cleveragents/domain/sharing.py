"""How the cache gives every reader the same model, though a reader can force a change on any list or dict.

Functions such as `heapq.heappop` go round the methods of a read-only list. So a model never gives out the
lists and dicts that it holds, only copies:

- A shared model makes a new copy at each access. Only a model whose containers are small is shared.
- Any other model belongs to one reader. It copies a container once, so a loop over a large one stays linear.
"""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel

from cleveragents.domain.frozen import FrozenDict, FrozenList, freeze

Model = TypeVar("Model", bound="Shareable")

# A model with more items than this in one field is too dear to copy at each access.
MOST_SHARED_ITEMS = 128


class Shareable(BaseModel):
    """A model that may be in the cache. List its container fields with `copied_on_access`."""

    # The copies that this model's one reader was given, by field, or None if the model is shared.
    __slots__ = ("_copies",)

    @property
    def model_fields_set(self) -> set[str]:
        """The names of the fields that were given, in a set that is the caller's own."""
        return set(self.__pydantic_fields_set__)

    def __iter__(self) -> Any:
        return ((name, getattr(self, name)) for name, _ in super().__iter__())


_slot = vars(Shareable)["_copies"]
_get_copies, _set_copies = _slot.__get__, _slot.__set__
_set_values, _set_names, _set_extra, _set_private = (
    vars(BaseModel)[slot].__set__
    for slot in ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
)
_FIELD_NAMES: dict[type, set[str]] = {}


class _CopiedField:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, model: Shareable | None, owner: type | None = None) -> Any:
        if model is None:
            # Pydantic would take a class attribute for the field's default in a subclass.
            raise AttributeError(self._name)
        value = model.__dict__[self._name]
        if type(value) is not FrozenList and type(value) is not FrozenDict:
            return value  # Either it cannot change, or it is a deep copy's and meant to be changed.
        try:
            copies = _get_copies(model)
        except AttributeError:
            _set_copies(model, copies := {})  # Pydantic made this model, so it is not in the cache.
        if copies is None:
            return freeze(value)
        if self._name not in copies:
            copies[self._name] = freeze(value)
        return copies[self._name]

    def __set__(self, model: Shareable, value: object) -> NoReturn:
        raise AttributeError(f"{self._name} is read-only")


def copied_on_access(*names: str) -> Callable[[type[Model]], type[Model]]:
    """A class decorator that makes these fields give out copies of their lists and dicts."""

    def decorate(model: type[Model]) -> type[Model]:
        _FIELD_NAMES[model] = set(model.model_fields)
        for name in names:
            setattr(model, name, _CopiedField(name))
        return model

    return decorate


def trusted(model: type[Model], values: dict[str, Any], *, shared: bool) -> Model:
    """`model_construct` without its loop over the fields, for values that were validated on their way in."""
    instance = object.__new__(model)
    _set_values(instance, values)
    _set_names(instance, _FIELD_NAMES[model])
    _set_extra(instance, None)
    _set_private(instance, None)
    _set_copies(instance, None if shared else {})
    return instance


def is_shared(model: Shareable) -> bool:
    """Whether every reader may be given this very model, which `trusted` made."""
    return _get_copies(model) is None
