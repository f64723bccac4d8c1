"""How much of an open run each tab has.

A tab gets *news*: `rows`, the cells of each new or changed row by its place; `table` and `messages`, the entries of
values.py that it lacks; `contexts`, how many of the first rows it now has the contexts of; the run's `version`; and the
`key` for its next request. `whole` says that these replace all that it has. After a change the `header` comes too.
"""

from __future__ import annotations

import secrets
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from cleveragents.presentation.web.plan_rows import PlanRows
from cleveragents.presentation.web.viewer.sent_values import SentValues

_MOST_TABS = 8
# A context is sent on request, and the others hold places, not cells.
_NOT_SENT_WITH_A_ROW = {"context", "dependsOn", "usedBy", "answers"}


@dataclass
class _Sent:
    values: SentValues
    rows: list[dict[str, Any]] | None = None
    contexts: int = 0


class Tabs:
    """A key names what one tab has, so it changes with each piece of news. A tab that is not known gets all anew."""

    def __init__(self, rows: PlanRows) -> None:
        self._rows = rows
        self._tabs: OrderedDict[str, _Sent] = OrderedDict()

    def news(self, key: str, *, contexts: int | None) -> dict[str, Any]:
        """What the tab lacks, with the contexts of so many rows, or of all. From now on that counts as sent."""
        tab = self._tabs.pop(key, None) or _Sent(SentValues(self._rows.table))
        records, sent = self._rows.records(), tab.rows
        rows = {
            place: record
            for place, record in enumerate(records)
            if sent is None or place >= len(sent) or (record is not sent[place] and record != sent[place])
        }
        cells = [cell for record in rows.values() for name, cell in record.items() if name not in _NOT_SENT_WITH_A_ROW]
        reach = max(tab.contexts, len(records[:contexts]))
        cells += (record.get("context") for record in records[tab.contexts : reach])
        key = secrets.token_urlsafe(12)
        self._tabs[key] = _Sent(tab.values, records, reach)
        if len(self._tabs) > _MOST_TABS:
            self._tabs.popitem(last=False)
        return {"key": key, "whole": sent is None, "rows": rows, "contexts": reach} | tab.values.missing(cells)
