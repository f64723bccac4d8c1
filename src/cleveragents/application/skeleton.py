"""All of a plan's links in a few arrays, for the views that must know its whole shape before their first line."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence

from cleveragents.domain import graph
from cleveragents.domain.nodes import Gap, Stub

NOWHERE = -1


class Skeleton:
    """Decisions are known by their place among the undeleted ones, and links are bridged over the deleted.

    `mentions` has, for each of `keys`, the places of the decisions with that key in their metadata.
    """

    def __init__(self, stubs: Iterable[Stub | Gap], keys: Sequence[str] = ()) -> None:
        self.ids: list[str] = []
        self.numbers, self.parents = array("q"), array("q")
        self.is_superseded = bytearray()
        self.mentions = {key: array("q") for key in keys}
        self._places: dict[str | None, int] = {}
        self._sources, self._source_ends = array("q"), array("q", [0])
        places = self._places
        for place, (stub, parent, sources) in enumerate(graph.bridged(stubs)):
            self.ids.append(stub.decision_id)
            self.numbers.append(stub.sequence_number)
            self.is_superseded.append(stub.superseded_by is not None)
            # A damaged link is left out, so that its decision is still drawn.
            self.parents.append(places.get(parent, NOWHERE))
            if sources:
                self._sources.extend([places[source] for source in sources if source in places])
            self._source_ends.append(len(self._sources))
            for key in self.mentions.keys() & stub.metadata if stub.metadata else ():
                self.mentions[key].append(place)
            places[stub.decision_id] = place

    @property
    def places(self) -> range:
        return range(len(self.ids))

    def ids_at(self, places: Iterable[int]) -> Iterator[str]:
        return map(self.ids.__getitem__, places)

    def number_of(self, decision_id: str) -> int | None:
        place = self._places.get(decision_id)
        return None if place is None else self.numbers[place]

    def sources_of(self, place: int) -> Sequence[int]:
        return self._sources[self._source_ends[place] : self._source_ends[place + 1]]

    def breadth_first(self) -> Sequence[int]:
        """The order of `get_tree`."""
        forest = Forest(self, self.places, self.parents.__getitem__)
        order = array("q", forest.under(NOWHERE))
        for place in order:
            order.extend(forest.under(place))
        return order


class Forest:
    """Some places, each under the one that `above` gives. Siblings keep their order, and roots are under `NOWHERE`."""

    def __init__(self, skeleton: Skeleton, places: Sequence[int], above: Callable[[int], int]) -> None:
        # One more than there are places, since `NOWHERE` indexes the last.
        self.first_under = array("q", [NOWHERE]) * (len(skeleton.ids) + 1)
        self.next_sibling = self.first_under[:]
        for place in reversed(places):
            parent = above(place)
            self.next_sibling[place], self.first_under[parent] = self.first_under[parent], place

    def under(self, parent: int) -> Iterator[int]:
        place = self.first_under[parent]
        while place != NOWHERE:
            yield place
            place = self.next_sibling[place]
