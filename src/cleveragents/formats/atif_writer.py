"""Write any plan as one ATIF v1.8 trajectory, with its sub-agents embedded.

Decisions become steps. What the system and the user said between them is taken from the contexts. A framework's
run that was corrected or re-run is written as it now stands.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import BinaryIO

from cleveragents.application.context_series import ContextSeries
from cleveragents.application.conversation.mapping import group_turns
from cleveragents.application.conversation.standing import is_revised, standing_turns
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import ResourceNotFoundError
from cleveragents.formats.atif_schema import MAX_DEPTH
from cleveragents.formats.atif_steps import superseded_part
from cleveragents.formats.atif_trajectory import TrajectoryBuilder


def write_atif(
    svc: DecisionService, plan_id: str, stream: BinaryIO, *, progress: Callable[[int], object] | None = None
) -> None:
    decisions = svc.list_decisions(plan_id)
    if not decisions:
        raise ResourceNotFoundError(f"plan {plan_id!r} has no decisions to export; check its name")
    parents = {decision_id: links.parent for decision_id, links in svc.get_links(plan_id).items()}
    root = TrajectoryBuilder(ContextSeries(svc, plan_id), plan_id, plan_id, depth=0)
    owners: dict[str | None, TrajectoryBuilder] = {}
    has_revisions = is_revised(decisions)
    turns = standing_turns(decisions) if has_revisions else [(turn, turn[0]) for turn in group_turns(decisions)]
    for turn, reply in turns:
        first = turn[0]
        parent = parents.get(first.decision_id)
        owner = owners.get(parent, root)
        if first.decision_type == "subplan_spawn" and parent and owner.depth < MAX_DEPTH:
            owner = owner.delegate(first.decision_id, parent)
        owner.add(turn, reply)
        owners |= {decision.decision_id: owner for decision in turn}
        if progress:
            progress(len(turn))
    trajectory = root.finish()
    if has_revisions:
        trajectory |= superseded_part(decisions, {reply.decision_id for _, reply in turns})
    if labels := svc.get_labels(plan_id):
        trajectory.setdefault("extra", {"cleveragents": {}})["cleveragents"]["labels"] = labels
    stream.write(json.dumps(trajectory, ensure_ascii=False, indent=2).encode())
    stream.write(b"\n")
