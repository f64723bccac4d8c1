"""Lets PostgreSQL's index of words, which keeps no order, pass over the decisions that are older than some moment.

Beside its words, a decision is indexed under its eras: the 4 seconds that it falls in, the 4 minutes, the 5 hours, the
13 days and the 2 years. All time since any moment is then a few hundred eras at most.
"""

from itertools import pairwise

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.infrastructure.database.tables import ERA_BITS, ERAS, LAST_ERA, search_terms

_ERAS = sa.literal_column(ERAS, postgresql.ARRAY(sa.BigInteger))


def made_since(moment: int) -> sa.ColumnElement[bool]:
    in_an_era: sa.ColumnElement[bool] = _ERAS.overlap(_eras_since(moment))
    return sa.and_(in_an_era, search_terms.c.created_at >= moment)


def _eras_since(moment: int) -> list[int]:
    """The moment's own shortest era, and of each length those that follow it within the next longer one."""
    eras = [moment >> ERA_BITS[0]]
    for bits, longer in pairwise(ERA_BITS):
        eras += range((moment >> bits) + 1, ((moment >> longer) + 1) << (longer - bits))
    return [*eras, *range((moment >> ERA_BITS[-1]) + 1, LAST_ERA), LAST_ERA]
