@frameworks @memory @slow
Feature: The record of a LangGraph run is true
  The real clients talk to a scripted provider.

  Scenario Outline: A reply is kept with its id, tokens and native form, and a cache hit is not paid for
    Given a cached LangChain model on the <api> API that answers "Hi."
    When that LangChain model is asked the same thing twice
    Then LangChain's first reply is recorded as the provider sent it, and the second as a cache hit

    Examples:
      | api       |
      | chat      |
      | responses |
      | messages  |

  Scenario: Parallel nodes rest on what came before them, and not on each other
    When a graph answers "Split.", then "North." beside "South.", then "Both."
    Then the turn "Both." is all that rests on "North."
    And the turn "Both." is all that rests on "South."

  Scenario: A fork does not rest on the abandoned branch
    When a graph answers "Plan." and "Old.", and a fork between the two answers "New."
    Then LangGraph's turn "New." rests directly on "Plan." alone

  Scenario: A node without a model fails
    When a graph's only node raises "no stock"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        error_recovery: (failed) -> failed: ValueError: no stock
      """

  Scenario: Middleware replaces an answer
    When LangChain middleware replaces the answer "The code is 42." with "I cannot say."
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: The code is 42. -> failed: blocked by the guardrail censor
          invariant_enforced: blocked
      """
