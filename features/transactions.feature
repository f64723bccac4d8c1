Feature: Transactions
  All of a block's changes are made in one commit, or none are, in the cache too.

  Background:
    Given "prompt" stands for "first " repeated 500 times
    And these named decisions:
      | name      | plan_id | parent | context              |
      | a         | plan    |        | [<prompt>]           |
      | b         | plan    | a      | [<prompt>, "second"] |
      | elsewhere | other   |        | [<prompt>]           |

  Scenario: A block sees its own changes, and others see them after the commit
    When I enter a transaction block
    And I record "c" with parent_decision_id <b>, context ["third"] and question "Zebra?"
    And I record "d" with parent_decision_id <c>
    And I supersede "a" with "d"
    Then the service says that it is inside a transaction
    And the path from "d" to its root lists "d, c, b, a"
    And a search for "zebra" finds "c"
    And a lookup by the hash of ["third"] finds "c"
    And the context of "c" is ["third"]
    And the number of decisions is 4
    And the plan's summary counts 4 decisions
    When the transaction block ends
    Then the plan's active decisions are "b, c, d"
    And the service says that it is outside a transaction
    And the plan's history verifies

  @persistent
  Scenario: Other threads see nothing of an open block
    When I enter a transaction block
    And I record a decision
    And I supersede "a" with "b"
    And I delete "elsewhere"
    Then another thread gets these answers:
      | request                          | answer |
      | the number of decisions          | 2      |
      | the field is_superseded of "a"   | false  |
      | the field plan_id of "elsewhere" | other  |
    And the service tells another thread that it is outside a transaction

  Scenario Outline: A block that fails undoes <change>
    When I enter a transaction block
    And I <first>
    And I <second>
    And the transaction block raises an error
    Then the store is as it was before the block
    When I record "c" with decision_id <an unused id> and context [<prompt>, "second", "third"]
    Then "c" has sequence_number 2
    And the context of "c" is [<prompt>, "second", "third"]
    And the plan's history verifies

    Examples:
      | change       | first                                                                            | second                                 |
      | recording    | record "x" with decision_id <an unused id> and context [<prompt>, "second", "x"] | record "y" with plan_id "new"          |
      | a correction | record an outcome for "a" with success true                                      | correct "a" to "other" because "wrong" |
      | deleting     | delete "a"                                                                       | remove the snapshot of "b"             |

  Scenario: A block that fails undoes erasing plans and starting one afresh
    When I enter a transaction block
    And I delete the plan
    And I delete the plan "other"
    And I record a decision
    And the transaction block raises an error
    Then the store is as it was before the block
    When I record "c" with decision_id <an unused id> and context [<prompt>, "second", "third"]
    Then "c" has sequence_number 2
    And the context of "c" is [<prompt>, "second", "third"]
    And the plan's history verifies

  Scenario: A refused call does not spoil the block
    When I enter a transaction block
    And I record "c"
    Then a decision with any of these values is refused and changes nothing:
      | field              | value          | error                  |
      | decision_id        | <elsewhere>    | DuplicateDecisionError |
      | decision_id        | <c>            | DuplicateDecisionError |
      | parent_decision_id | <an unused id> | DecisionNotFoundError  |
      | expected_sequence  | 0              | SequenceConflictError  |
    When I record "d"
    And the transaction block ends
    Then the plan lists "a, b, c, d"
    And the plan's history verifies

  Scenario: An inner block can fail by itself
    When I enter a transaction block
    And I record "c"
    And I enter a transaction block
    And I record a decision
    And I delete the decisions "c, a"
    And the transaction block raises an error
    And I record "d"
    And the transaction block ends
    Then the plan lists "a, b, c, d"
    And "d" has sequence_number 3
    And the plan's history verifies

  Scenario: An inner block is undone with the outer one
    When I enter a transaction block
    And I enter a transaction block
    And I record "c"
    And the transaction block ends
    And the transaction block raises an error
    Then the plan lists "a, b"
    When I try to ask for the decision "c"
    Then it is refused with a DecisionNotFoundError, and nothing changes

  Scenario: Another thread's write does not join the block
    When I enter a transaction block
    And I record "c"
    And another thread starts to record "theirs"
    And the transaction block raises an error
    And the other thread finishes
    Then the plan lists "a, b, theirs"
    And "theirs" has sequence_number 2

  Scenario: Blocks that take two plans in opposite orders keep all or nothing
    When 2 threads share out these transaction blocks, each of which records in two plans:
      | first plan | second plan |
      | x          | y           |
      | y          | x           |
      | x          | y           |
      | y          | x           |
    Then at least 2 of the blocks commit, and any other fails with a StorageError
    And the plans "x, y" each hold one decision for each committed block, numbered without gaps
    And the histories of the plans "x, y" verify
