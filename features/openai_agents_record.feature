@frameworks @memory
Feature: The record of an OpenAI Agents run is true
  The SDK's real models and client talk to a scripted server.

  Scenario Outline: A turn keeps what the provider said of it
    When an Agents SDK clerk meets "a refund" over <api>, <mode>
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: refund(order=7) -> refunded
        response: Done.
      """
    And the clerk's turns ended with "tool_calls, stop"
    And the clerk's turns have the server's model and ids, their times and their native replies
    And the clerk's plan is labelled with the workflow "Refunds" and the shop "Oslo"

    Examples:
      | api       | mode     |
      | responses | whole    |
      | responses | streamed |
      | chat      | whole    |
      | chat      | streamed |

  Scenario Outline: What stopped a run or a call is in its record, streamed or not
    Then an Agents SDK clerk that meets "<case>" leaves "<record>"

    Examples:
      | case                | record                                                                                       |
      | an input guardrail  | invariant_enforced: blocked                                                                  |
      | an output guardrail | response: Done. -> failed: blocked by the guardrail veto / invariant_enforced: blocked       |
      | a call's guardrail  | tool_invocation: * -> failed: blocked by * / invariant_enforced: blocked / response: Done.   |
      | a result's guardrail | tool_invocation: * -> refunded / invariant_enforced: blocked / response: Done.              |
      | an approval         | tool_invocation: * -> refunded / user_intervention: approved / validation_response: * / response: Done.               |
      | an MCP approval     | tool_invocation: ship() -> shipped / user_intervention: approved / validation_response: * / response: Done.           |
      | a refusal           | response: No.                                                                                |
      | a cut-off reply     | error_recovery: (no reply) -> failed: ModelBehaviorError                                     |
      | a server error      | error_recovery: (no reply) -> failed: InternalServerError (status 500)                       |
      | an empty call id    | tool_invocation: refund(order=7) / error_recovery: (failed) -> failed: ModelBehaviorError    |
      | a repeated call     | tool_invocation: * -> refunded / tool_invocation: * -> not run: it repeats * / response: Done. |
      | a failed search     | tool_invocation: web_search(*) -> failed: * / response: Sorry.                               |
      | failed code         | tool_invocation: code_interpreter(*) -> failed: * / response: Sorry.                         |
      | a limit of one turn | tool_invocation: * -> refunded / error_recovery: (failed) -> failed: MaxTurnsExceeded        |

  Scenario Outline: A reply that is cut off keeps its text and the reason
    When an Agents SDK clerk meets "a cut-off reply" over <api>, <mode>
    Then the clerk's turns ended with "length"
    And the clerk's last turn has the words "Half a"

    Examples:
      | api       | mode     |
      | responses | whole    |
      | responses | streamed |
      | chat      | whole    |
      | chat      | streamed |

  @sqlite
  Scenario: A call that waits for approval gets its result when the run is resumed
    Given an agent on OpenAI Agents with threads and approval, recorded without a plan id
    And its model answers "Refund me" with
      | text  | calls           |
      |       | refund(order=7) |
      | Done. |                 |
    When the agent is told "Refund me" in the thread "trip"
    And the recording process restarts
    And the waiting call is approved in the thread "trip"
    Then the agent's plan reads
      """
      prompt_definition: Refund me
        tool_invocation: refund(order=7) -> refunded
          user_intervention: approved
        validation_response: (waits for a person)
        response: Done.
      """

  Scenario Outline: A run that stops for approval says what waits
    When an Agents SDK clerk serves "ada" and meets "<case>", <mode>, and nobody answers
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: <call>
        validation_response: (waits for a person)
      """
    And the tree of "clerk" ends with the pause "clerk paused for a person: <call>"

    Examples:
      | case            | mode     | call            |
      | an approval     | whole    | refund(order=7) |
      | an approval     | streamed | refund(order=7) |
      | an MCP approval | whole    | ship()          |
      | an MCP approval | streamed | ship()          |

  Scenario Outline: A review is by the user of the run that resumes, and not of the one that paused
    When an Agents SDK clerk serves "ada" and meets "<case>", <mode>, and is resumed <how>
    Then the clerk's review is by "<actor>"
    And the clerk's plan is still for "ada"

    Examples:
      | case            | mode     | how                         | actor |
      | an approval     | whole    | with maria's trace metadata | maria |
      | an approval     | streamed | within maria's trace        | maria |
      | an MCP approval | streamed | with maria's trace metadata | maria |
      | an approval     | whole    | with no user                | user  |
      | an approval     | streamed | with no user                | user  |

  @sqlite
  Scenario: A worker that takes up a stored approval after a crash has not approved anything
    When an Agents SDK clerk dies in a refund that "maria" approved, and "worker" resumes the stored state
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: refund(order=7)
          user_intervention: approved
        validation_response: (waits for a person)
        tool_invocation: refund(order=7) -> refunded
        response: Done.
      """
    And the clerk's review is by "maria"
    And the last call runs the first again, and rests on its review

  Scenario: Calls that are approved one by one run once, and each pause names what still waits
    When an Agents SDK clerk serves "ada" and meets "two approvals", whole, and is resumed with maria's trace metadata
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: refund(order=7) -> refunded
          user_intervention: approved
        tool_invocation: refund(order=8) -> refunded
          user_intervention: approved
        validation_response: (waits for a person)
        validation_response: (waits for a person)
        response: Done.
      """
    And the clerk's pauses name "refund(order=7), refund(order=8)" and then "refund(order=8)"

  Scenario: The call of a sub-agent that is not recorded waits in its place
    When an Agents SDK clerk serves "ada" and meets "an unrecorded expert", whole, and is resumed with maria's trace metadata
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: expert(input="Refund") -> Paid.
        validation_response: (waits for a person)
        user_intervention: (carry on)
        response: Done.
      """

  Scenario: A sub-agent that waits for approval goes on in its own subtree
    Given an agent on OpenAI Agents with threads and approval and subagent, recorded without a plan id
    And its model answers "Help" with
      | text  | calls                    |
      |       | ask_expert(input=Refund) |
      | Done. |                          |
    And its model answers "Refund" with
      | text  | calls           |
      |       | refund(order=7) |
      | Paid. |                 |
    When the agent is told "Help" in the thread "trip"
    And the waiting call is approved in the thread "trip"
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: ask_expert(input="Refund") -> Paid.
          subplan_spawn: Refund
            tool_invocation: refund(order=7) -> refunded
              user_intervention: approved
            validation_response: (waits for a person)
            response: Paid.
        response: Done.
      """

  @sqlite
  Scenario Outline: A store that is locked just after a tool ran loses nothing
    When an Agents SDK clerk's refund <ends> and leaves the store locked
    And the clerk's store is free again and its session goes on
    Then the clerk has refunded once
    And the clerk's only call came to "<outcome>"

    Examples:
      | ends    | outcome           |
      | returns | refunded          |
      | raises  | OSError: no paper |

  Scenario Outline: A stream that is cancelled keeps the words that had come
    When an Agents SDK clerk's stream over <api> is cancelled at its first words
    Then the clerk's turns ended with "abandoned"
    And the clerk's last turn has the words "Half"

    Examples:
      | api       |
      | responses |
      | chat      |

  Scenario Outline: A turn keeps the settings and tools that were sent
    When an Agents SDK clerk meets "settings" over <api>, <mode>
    Then the clerk's first turn has the settings {"temperature": 0, "top_p": 0.5, "max_tokens": 300, "parallel_tool_calls": false}, as the server saw them
    And the clerk's turns have the model, instructions and tools that the server saw

    Examples:
      | api       | mode     |
      | responses | whole    |
      | chat      | streamed |

  Scenario: A tool that changes during a run is recorded as each turn offered it
    When an Agents SDK clerk meets "a tool that changes its schema" over responses, whole
    Then the clerk's turns have the model, instructions and tools that the server saw

  Scenario: A file search keeps its filters
    When an Agents SDK clerk meets "a file search" over responses, whole
    Then the clerk's file search is recorded with the options that the server saw, and these filters
      """
      {"type": "and", "filters": [{"type": "eq", "key": "city", "value": "Oslo"}, {"type": "gte", "key": "year", "value": 2024}]}
      """

  Scenario: A tool keeps its namespace
    When an Agents SDK clerk meets "a namespace" over responses, whole
    Then the clerk's tool is recorded in the namespace "billing", described as "Money.", as the server saw it
    And the clerk's only call came to "refunded"

  @sqlite
  Scenario: A run that only logs failures goes on, and its gap is marked
    When an Agents SDK clerk that only logs failures refunds three orders, with the store locked during the second
    Then the agent's plan reads
      """
      prompt_definition: Help
        tool_invocation: refund(order=1) -> refunded
        error_recovery: (not recorded) -> failed: Recording failed here: *
        tool_invocation: refund(order=3) -> refunded
        response: Done.
      """

  Scenario Outline: Half an emoji is recorded
    When an Agents SDK clerk meets "half an emoji in a reply" over <api>, <mode>
    Then the clerk's last turn has the words "Done �"

    Examples:
      | api       | mode     |
      | responses | whole    |
      | chat      | streamed |

  Scenario: Half an emoji in a result is recorded, though the client cannot send it
    Then an Agents SDK clerk that meets "half an emoji in a result" leaves "tool_invocation: * -> refunded � / error_recovery: (no reply) -> failed: UnicodeEncodeError"

  Scenario: A context over the limit does not lose the turn
    Given a context of the clerk's may have 5000 bytes
    When an Agents SDK clerk meets "a result of 9000 characters" over responses, whole
    Then the clerk's last turn has the words "Done."
    And the clerk's last turn says what was altered

  Scenario Outline: A flex reply keeps its tokens and the model that served it
    When an Agents SDK clerk meets "a flex reply" over <api>, <mode>
    Then the clerk's last turn has the metadata {"served_by": "gpt-x", "from_cache": null}
    And the clerk's last turn has the metadata {"usage": {"input_tokens": 20, "output_tokens": 10, "cached_tokens": 8, "reasoning_tokens": 4}}

    Examples:
      | api       | mode     |
      | responses | whole    |
      | responses | streamed |
      | chat      | whole    |
      | chat      | streamed |

  Scenario Outline: A native reply keeps its encrypted reasoning
    When an Agents SDK clerk meets "encrypted reasoning" over responses, <mode>
    Then the clerk's first native reply is the SDK's own again, with the encrypted reasoning "gAAAAABsealed"

    Examples:
      | mode     |
      | whole    |
      | streamed |

  Scenario Outline: A result that is more than its value is kept in the SDK's form too
    When an Agents SDK clerk meets "<case>" over responses, <mode>
    Then the clerk's native result is the item that the server saw, with the custom data <data>

    Examples:
      | case                      | mode     | data            |
      | a result with an image    | whole    | null            |
      | a result with custom data | streamed | {"receipt": 12} |

  Scenario: A result that is plain text is kept once
    When an Agents SDK clerk meets "a refund" over responses, whole
    Then the clerk's call has no native result

  Scenario Outline: The wait for approval is no part of a tool's time
    When an Agents SDK clerk's refund waits for approval and gets it, <mode>
    Then the clerk's refund is timed from after the approval

    Examples:
      | mode     |
      | whole    |
      | streamed |

  Scenario: A run without the recorder is left alone
    Then once a recorder has been used, an Agents SDK clerk without one ends as follows, streamed or not
      | case                | api       | ending                           | requests |
      | a refund            | chat      | Done.                            | 2        |
      | an approval         | responses | Done.                            | 2        |
      | a call's guardrail  | responses | Done.                            | 2        |
      | an input guardrail  | responses | InputGuardrailTripwireTriggered  | 0        |
      | an output guardrail | responses | OutputGuardrailTripwireTriggered | 1        |
      | a server error      | responses | InternalServerError              | 1        |
      | a limit of one turn | responses | MaxTurnsExceeded                 | 1        |
    And the clerk's runs without a recorder have recorded nothing

  Scenario: A model class of the program's own keeps its own methods
    When an Agents SDK clerk asks a model class of the program's own, with a plain _fetch_response
    Then the clerk's last turn has the words "Done."
