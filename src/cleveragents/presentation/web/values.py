"""Packs recorded values into a table that holds each of them once. assets/values.js unpacks it.

Recorded values reach the page only through this table, which masks them.

A *cell* is a short JSON scalar, or ``[n]`` for entry ``n`` of the table. An *entry* is a string,
``["n", digits]`` for a number that JavaScript would change, or ``[kind, base, *steps]`` for a text ("t"),
a list ("l") or a dict ("d", keys and values in turn). A step is new content (a string, or a list of cells),
or two numbers: the start and the length of a stretch to copy from entry ``base``.

An entry that is a chat message is also read into parts, which ``messages`` holds under the entry's number.

What is packed never changes, so it is held in tuples, which the garbage collector need not visit again.
"""

from __future__ import annotations

import marshal
import re
from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

from cleveragents.codec.dialects import is_message
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.masking.masker import SHORT_TEXT
from cleveragents.presentation.web.messages import pack_message
from cleveragents.presentation.web.overlap import Overlap, Sequences

Cell = str | int | float | bool | tuple[int] | None

_INLINE = 12
_LONGEST_KEPT_LINE = 20_000
_FEW_FIELDS = 8
_LEAST_COPIED_TEXT = 24
# Megabytes of base64 hold a key's prefix by chance, and a mask would spoil the picture, sound or PDF.
_EMBEDDED_FILE = re.compile(
    r"(?:data:[\w/+.-]{1,80};base64,|iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR|SUQz|JVBERi)[\w+/=-]*+", re.ASCII
)
# A conversation dumped as JSON is one line. No credential spans two of its messages.
_BETWEEN_OBJECTS = re.compile(r'(\}, ?\{)(?="role"|"type")')
# Long lines are cut at punctuation, not at fixed lengths, so that inserted text does not move the later cuts.
_PHRASE = re.compile(r".{1,48}[^.,;:}+。、]{0,400}.?", re.DOTALL)


class _Forerunner(NamedTuple):
    """The earlier entry that a value shares the most with."""

    entry: int | None = None
    shared_items: int = 0


class PackedList(NamedTuple):
    """A list in the table, which `extend_list` can continue."""

    entry: int
    length: int
    first_entry: int
    """The list that it grew from, or itself."""


class ValueTable:
    def __init__(self, masker: Masker) -> None:
        self.entries: list[Any] = []
        self.messages: dict[int, Any] = {}
        self._masker = masker
        self._numbers: dict[bytes, int] = {}
        self._short_texts: dict[str, int] = {}
        self._cells: list[Cell] = []
        self._masked_lines: dict[str, list[str]] = {}
        self._phrases: dict[str, str] = {}
        self._texts: Sequences[str] = Sequences()
        self._containers: dict[str, Sequences[int]] = {"l": Sequences(), "d": Sequences()}
        self._forerunner = _Forerunner()

    def add(self, value: Any) -> Cell:
        """The cell that stands for ``value``: JSON data made of the built-in types, not of subclasses."""
        return self._cells[self._number(value)]

    def add_list(self, items: list[int]) -> PackedList:
        """Add a list of numbered values."""
        self._pack_items("l", items)
        return PackedList(len(self.entries) - 1, len(items), first_entry=len(self.entries) - 1)

    def extend_list(self, earlier: PackedList, added: list[int]) -> PackedList:
        """Add the list that has these numbered values after those of ``earlier``, the latest of its line."""
        entry = len(self.entries)
        self._append(("l", earlier.entry, 0, earlier.length, self._cells_of(added)))
        self._containers["l"].extend(earlier.first_entry, entry, added)
        self._note_shared(earlier.entry, earlier.length)
        return PackedList(entry, earlier.length + len(added), earlier.first_entry)

    def add_around(self, packed: PackedList, fields: dict[str, Any], name: str) -> Cell:
        """The cell for a list: alone, or as the field ``name`` if there are ``fields``."""
        self._cells.append(cell := (packed.entry,))
        if not fields:
            return cell
        own_number = len(self._cells) - 1
        numbers = self._number_fields(fields)
        numbers[2 * list(fields).index(name) + 1] = own_number
        return self._pack_items("d", numbers)

    def take_forerunner(self) -> int | None:
        """The entry that the values added since the last call have most in common with."""
        found, self._forerunner = self._forerunner, _Forerunner()
        return found.entry

    def number(self, values: Sequence[Any]) -> list[int]:
        """Give each value a number, the same for equal values. Only those not seen before are walked."""
        return list(map(self._number, values))

    def number_items(self, items: list[Any], after: Any = None) -> list[int]:
        """Number a list's items, which follow the item ``after``. One item can name the next as a secret."""
        return self.number(self._masker.mask_items(items if after is None else [after, *items])[after is not None :])

    def masks_field(self, fields: dict[str, Any], name: str) -> bool:
        """Whether the field is under a telling name, so that it cannot be numbered apart from the others."""
        return name in fields and self._masker.mask_fields(fields)[name] is not fields[name]

    def _number(self, value: Any) -> int:
        if type(value) is str and len(value) <= SHORT_TEXT:
            if (number := self._short_texts.get(value)) is None:
                self._cells.append(self._pack_text(value))
                number = self._short_texts[value] = len(self._cells) - 1
            return number
        # Unlike ==, these bytes tell 1 from 1.0 and True, and one key order from another.
        if len(key := marshal.dumps(value, 2)) > SHORT_TEXT:
            key = sha256(key).digest()
        if (number := self._numbers.get(key)) is None:
            self._cells.append(cell := self._pack(value))
            number = self._numbers[key] = len(self._cells) - 1
            # A message can be its own only part, so it is read only once it has its number.
            if isinstance(cell, tuple) and is_message(value):
                self.messages[cell[0]] = pack_message(value, self._masker, self.add)
        return number

    def _number_fields(self, fields: dict[str, Any]) -> list[int]:
        return self.number(list(chain.from_iterable(self._masker.mask_fields(fields).items())))

    def _pack(self, value: Any) -> Cell:
        if isinstance(value, str):
            return self._pack_text(value)
        if isinstance(value, list):
            return self._pack_items("l", self.number_items(value))
        if isinstance(value, dict):
            return self._pack_items("d", self._number_fields(value))
        if isinstance(value, int | float) and (masked := self._masker.mask(repr(value))) != repr(value):
            return self._append(masked)
        if isinstance(value, float) and value.is_integer():
            return self._append(("n", repr(value)))
        if isinstance(value, int) and abs(value) >= 2**53:
            return self._append(("n", str(value)))
        scalar: Cell = value
        return scalar

    def _pack_items(self, kind: str, items: list[int]) -> Cell:
        if len(items) < (2 if kind == "l" else 2 * _FEW_FIELDS):
            return self._append((kind, 0, self._cells_of(items)))
        overlap = self._containers[kind].add(len(self.entries), items)
        steps: list[Any] = []
        for start, end, source in overlap.stretches:
            if source is not None and end - start > 1:
                steps += source, end - start
            else:
                if not steps or isinstance(steps[-1], int):
                    steps.append([])
                steps[-1] += self._cells_of(items[start:end])
        self._note_forerunner(overlap)
        frozen = (step if isinstance(step, int) else tuple(step) for step in steps)
        return self._append((kind, overlap.base or 0, *frozen))

    def _cells_of(self, items: list[int]) -> tuple[Cell, ...]:
        return tuple(map(self._cells.__getitem__, items))

    def _pack_text(self, text: str) -> Cell:
        if len(text) <= SHORT_TEXT:
            masked = self._masker.mask(text)
            return masked if len(masked) <= _INLINE else self._append(masked)
        if _EMBEDDED_FILE.fullmatch(text):
            return self._append(text)
        lines = self._masker.passages(text)
        known = self._masked_lines.get
        phrases = list(chain.from_iterable([known(line) or self._phrases_of(line) for line in lines]))
        overlap = self._texts.add(len(self.entries), phrases)
        self._note_forerunner(overlap)
        steps = _text_steps(phrases, overlap)
        return self._append(steps[0] if len(steps) == 1 else ("t", overlap.base, *steps))

    def _phrases_of(self, line: str) -> Sequence[str]:
        """The masked line, in pieces if it is long. Equal pieces are one object, to save memory."""
        if len(line) > _LONGEST_KEPT_LINE and len(parts := _BETWEEN_OBJECTS.split(line)) > 1:
            known = self._masked_lines.get
            return list(chain.from_iterable([known(part) or self._phrases_of(part) for part in parts]))
        masked = self._masker.mask_passage(line)
        phrases = _PHRASE.findall(masked) if len(masked) > SHORT_TEXT else [masked]
        phrases = list(map(self._phrases.setdefault, phrases, phrases))
        if len(line) <= _LONGEST_KEPT_LINE:
            self._masked_lines[line] = phrases
        return phrases

    def _note_forerunner(self, overlap: Overlap[Any]) -> None:
        shared = sum(end - start for start, end, source in overlap.stretches if source is not None)
        self._note_shared(overlap.base, shared)

    def _note_shared(self, entry: int | None, shared: int) -> None:
        if shared > self._forerunner.shared_items:
            self._forerunner = _Forerunner(entry, shared)

    def _append(self, entry: Any) -> Cell:
        self.entries.append(entry)
        return (len(self.entries) - 1,)


def _text_steps(phrases: list[str], overlap: Overlap[str]) -> list[Any]:
    steps: list[Any] = []
    fresh: list[str] = []
    # Measuring the old text once keeps this linear however many stretches there are.
    places = sorted({source for _, _, source in overlap.stretches if source is not None})
    widths = (_width("".join(overlap.base_items[start:end])) for start, end in pairwise([0, *places]))
    offsets = dict(zip(places, accumulate(widths), strict=True))
    for start, end, source in overlap.stretches:
        text = "".join(phrases[start:end])
        if source is None or len(text) < _LEAST_COPIED_TEXT:
            fresh.append(text)
        else:
            steps += *(["".join(fresh)] if fresh else []), offsets[source], _width(text)
            fresh = []
    return [*steps, "".join(fresh)] if fresh else steps


def _width(text: str) -> int:
    """The length that JavaScript gives the text."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
