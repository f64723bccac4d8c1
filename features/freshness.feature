@persistent
Feature: No stale reads
  Whatever another process does, the next read here sees it.

  Background:
    Given "first" stands for "first " repeated 500 times
    And I record "a" with context [<first>] and question "Which walrus?"
    And I record "b" with context [<first>, "second"] and parent_decision_id <a>

  Scenario: Every read sees each change of another process
    Given I record "c" with context [<first>, "second", "third"], parent_decision_id <b> and depends_on [<a>]
    And "elsewhere" stands for a snapshot with hot_context_hash "elsewhere"
    And each way of reading has a service of its own, which has read the plan
    When another process makes each of these changes, and those services read again after each:
      | change                                                                                                          |
      | record "d" with parent_decision_id <c> and question "Another walrus?"                                           |
      | record an outcome for "b" with success false and error "refused"                                                |
      | supersede "c" with "d"                                                                                          |
      | store <elsewhere> as the snapshot of "c"                                                                        |
      | correct "b" to "other" because "wrong"                                                                          |
      | erase the text "first"                                                                                          |
      | remove the snapshot of "a"                                                                                      |
      | delete "b"                                                                                                      |
      | delete the plan, then record "a" with decision_id <a> and context [1], then record 9 decisions with actor "ada" |
      | delete the plan, then record "a" with decision_id <a>, plan_id "other" and context [2]                          |
    Then a new service read something different each time
    And each way of reading always gave what the new service gave

  @one_server
  Scenario: Every read sees a restored backup, also once it has grown to the same length
    Given the database is backed up as the production guide says
    And I record "c" with context [<first>, "second", "third"] and parent_decision_id <b>
    And each way of reading has a service of its own, which has read the plan
    When the backup is restored as the production guide says
    And I have another process record a decision
    And those services read again
    Then a new service read something different each time
    And each way of reading always gave what the new service gave

  @one_server
  Scenario: A writer does not append after entries that a restored backup took away
    Given the database is backed up as the production guide says
    And I record "c" with context [<first>, "second", "third"]
    When the backup is restored as the production guide says
    And I record "d" with context [<first>, "second", "third", "fourth"]
    Then the plan lists "a, b, d"
    And "d" has sequence_number 2
    And the context of "d" is [<first>, "second", "third", "fourth"]
    And the plan's history verifies

  Scenario: A writer does not append to a plan that another process deleted
    When I have another process delete the plan
    And I record "c" with context [<first>, "second", "third"]
    Then "c" has sequence_number 0
    And the context of "c" is [<first>, "second", "third"]
    And the plan's history verifies

  Scenario: A writer is judged by what the database holds, not by what it last saw
    When I have another process delete "b"
    And I try to record a decision with parent_decision_id <b>
    Then it is refused with a DecisionNotFoundError, and nothing changes
    When I have another process record "theirs"
    And I record "c" with parent_decision_id <theirs> and expected_sequence 3
    Then "c" has sequence_number 3
