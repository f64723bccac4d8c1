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
      | an approval         | tool_invocation: * -> refunded / user_intervention: approved / response: Done.               |
      | an MCP approval     | tool_invocation: ship() / user_intervention: approved / response: Done.                      |
      | a refusal           | response: No.                                                                                |
      | a cut-off reply     | error_recovery: (no reply) -> failed: ModelBehaviorError                                     |
      | a server error      | error_recovery: (no reply) -> failed: InternalServerError (status 500)                       |
      | an empty call id    | tool_invocation: refund(order=7) / error_recovery: (failed) -> failed: ModelBehaviorError    |
      | a repeated call     | tool_invocation: * -> refunded / tool_invocation: * -> not run: it repeats * / response: Done. |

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
