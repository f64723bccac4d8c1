"""Check an export against a model of the ATIF specification that was written by others."""

import cleveragents

EXPORTED_PLAN = "order é/17"


def export_atif(context, plan_id):
    import atif

    context.file = context.tmp / "export.json"
    cleveragents.export_plan(context.svc, plan_id, context.file, format="atif")
    trajectory = atif.Trajectory.model_validate_json(context.file.read_bytes(), strict=True)
    assert trajectory.schema_version == "ATIF-v1.8"
    _check_references(trajectory)
    return trajectory


def _check_references(trajectory):
    """The model does not check that references resolve."""
    results = [result for step in trajectory.steps if step.observation for result in step.observation.results]
    referred = [ref.trajectory_id for result in results for ref in result.subagent_trajectory_ref or ()]
    embedded = trajectory.subagent_trajectories or ()
    assert trajectory.steps
    assert sorted(referred) == sorted(inner.trajectory_id for inner in embedded)
    for inner in embedded:
        _check_references(inner)
