"""The one mapping from a model's turns to decisions, shared by importers, recorders and plain loops.

=================  =================  ======================  ==========================  ==================
What happened      Type               Parent                  ``chosen_option``           Outcome
=================  =================  ======================  ==========================  ==================
the task           prompt_definition  none                    its whole text
a later user turn  user_intervention  the task                its whole text
a sub-agent's task subplan_spawn      the call that began it  its whole text
a handoff          subplan_spawn      the call that made it   ``Hand over to NAME``
a tool call        tool_invocation    the latest user turn    ``name(key=value)``, short  the tool's result
a turn without one response           the latest user turn    its whole text
a failed request   error_recovery     the latest user turn    ``(no reply)``              the error
=================  =================  ======================  ==========================  ==================

Each depends on the turn before, and on the last turn of any sub-agent begun since. A task, a later user turn and a
handoff are all *prompts*: decisions under which the model's turns hang.

`conversation` keeps track of where the next decision goes, `mapping` says what is in it and how to read it back,
`labels` words its short lines, and `resuming` finds where a stored conversation left off. `tool_runs` follows a plain
loop's calls from review to result.
"""
