"""Reads the errors that differ on Citus."""

from cleveragents.infrastructure.database.tables import chunks, values

_WITHOUT_CAUSE = ("XX000", "58030")
_STATE_BY_WORDS = {
    "could not commit transaction for shard": "08006",
    "violates unique constraint": "23505",
    "lock timeout": "55P03",
    "No space left": "53100",
}


def true_state(state: str, problem: str, *, is_sharded: bool) -> str:
    """The SQLSTATE that one server would give. Citus passes on some of a worker's errors by their words alone."""
    if state not in _WITHOUT_CAUSE:
        return state
    # libpq has many words for a lost worker, and taking an error for one only leads to a safe retry.
    otherwise = "08006" if is_sharded else state
    return next((meant for words, meant in _STATE_BY_WORDS.items() if words in problem), otherwise)


def suggests_sharding(state: str, problem: str) -> bool:
    """A table of shared content is gone, or Citus refuses or garbles a statement that is meant for one server."""
    return state in ("0A000", "42601") or (state == "42P01" and (chunks.name in problem or values.name in problem))
