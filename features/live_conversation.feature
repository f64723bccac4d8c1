Feature: A live conversation carries on from what is stored
  One Conversation is kept while its plan is rolled back, corrected or cut. It acts as a new one would.

  Background:
    Given a live conversation
    And the live model calls "order, email"

  Scenario: A turn that was rolled back is recorded again
    When I enter a transaction block
    And the live model calls "pay"
    And the transaction block raises an error
    Then the live conversation waits for "order, email"
    When the live model answers "done"
    Then "done" rests directly on "order, email"
    And the plan's history verifies

  Scenario: A result that was rolled back is given again
    When I enter a transaction block
    And the live tool "order" returns "A-1"
    And the transaction block raises an error
    And the live tool "order" returns "A-2"
    Then "order" has outcome.result "A-2"
    And the live conversation waits for "email"

  @persistent
  Scenario: The host rolls back a turn and a result
    Given a host with a Session, on SQLite or psycopg, whose service is on its Engine
    And a live conversation
    When I join the host's transaction
    And the live tool "order" returns "A-1"
    And the live model answers "lost"
    And the host rolls back
    And the live tool "order" returns "A-2"
    And the live model answers "done"
    And I leave the host's transaction
    And the host commits
    Then "order" has outcome.result "A-2"
    And "done" rests directly on "order, email"
    And the number of decisions is 4

  Scenario: A handoff that was rolled back leaves the first agent in charge
    When I enter a transaction block
    And the live call "order" hands over to "billing"
    And the transaction block raises an error
    And the live model answers "done"
    Then "done" has actor "buyer"

  Scenario Outline: After a correction in <mode> mode, a call's result goes to the correction
    When I correct the call "order" with arguments {"name": "Globex"}, mode "<mode>" and reason "Out of stock"
    And I name the new decision "fixed"
    And the live tool "order" returns "B-2"
    Then "fixed" has outcome.result "B-2"
    And "order" has outcome null
    And the live conversation waits for "email"

    Examples:
      | mode   |
      | revert |
      | append |

  Scenario: The next turn rests on a result that another service corrected
    Given the live tool "order" returns "A-1"
    And the live model answers "outdated"
    When I have another service correct the call "order" with result "B-2" and reason "Stale replica"
    And I name the new decision "fixed"
    And the live model answers "done"
    Then "done" rests directly on "fixed, email"

  Scenario: A deleted plan begins again
    When I delete the plan
    And the live model answers "done"
    Then the agent's plan reads
      """
      prompt_definition: Order paper
        response: done
      """

  Scenario: A turn gives only its new messages
    When the live model "small" answers "done", continuing "order" with [{"role": "tool", "content": "A-1"}]
    Then the context of "done" is {"model": "small", "messages": [{"role": "user", "content": "Order paper"}, {"role": "tool", "content": "A-1"}]}

  Scenario: A continued turn cannot change the rest of the request
    When I try to record a live turn that continues "order" with model "large"
    Then it is refused with a ValidationError naming "model", and nothing changes
    When I try to record a live turn that continues "order" with tools ["pay"]
    Then it is refused with a ValidationError naming "tools", and nothing changes

  Scenario: A Continued needs an id
    When I try to record a live turn that continues 7 with model "small"
    Then it is refused with a ValidationError naming "first argument", and nothing changes
