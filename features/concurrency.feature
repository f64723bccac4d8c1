@persistent @slow
Feature: Many writers
  Competing writers all succeed, in turn, and each change is made once.

  Scenario: 8 processes write one plan, and none starves
    When 8 processes record in one plan without a pause until each has had its share
    Then the plan holds exactly what was acknowledged, numbered without gaps

  @memory @persistent
  Scenario: 32 threads write one plan, and none starves
    When 32 threads record in one plan without a pause until each has had its share
    Then the plan holds exactly what was acknowledged, numbered without gaps

  Scenario: More threads than connections run transactions, and none starves
    When 32 threads run transactions on one plan without a pause until each has had its share
    Then the plan holds exactly what was acknowledged, numbered without gaps

  Scenario: More threads than connections write a plan each, and none starves
    When 32 threads each record in a plan of their own, without a pause until each has had its share
    Then each thread's plan holds exactly what was acknowledged, numbered without gaps

  Scenario: 8 processes open an empty database at once
    When 8 processes open an empty database together and record in it, 3 times over
    Then each of those databases holds exactly what was acknowledged, numbered without gaps

  Scenario: Threads migrate different databases at once
    When 4 threads each open an empty database at the same moment and record in it
    Then each of those databases holds exactly what was acknowledged, numbered without gaps

  Scenario: Plans share a prompt while others that hold it are deleted
    When 4 processes keep making and deleting plans that share their prompts, and reading them back
    Then the list of plans is []
    And no shared content is left in the database

  Scenario: Searches race writers and erasers
    When 4 processes record, erase and search together, each finding exactly what it has left standing
    Then a search finds exactly what they left, and the index forgets it when the plans are deleted

  @postgres
  Scenario: A block that loses a race for an id does not pass for committed
    When I enter a transaction block
    And I record a decision
    And I record a decision with decision_id <an unused id>
    And I have another service record a decision with plan_id "other" and decision_id <an unused id>
    Then reading on in the block reports the duplicate, and ending it says that nothing was kept
    And the plan lists nothing

  @postgres @one_server
  Scenario: A lone call that the server picks to end a deadlock is made again
    Given I record the decisions "a"
    And the server undoes the next insert as a deadlock's victim
    When I correct "a" to "b" because "wrong"
    And I name the new decision "b"
    Then the plan's active decisions are "b"
    And the call returns the decision "b" as it now stands

  @sqlite
  Scenario: Writes and checkpoints never overlap across processes, which older SQLite needs
    Given I record "a"
    And I delete "a"
    And a second service that waits only 0.05 seconds for a lock
    When another process takes the lock file
    Then the second service can neither record, prune nor compact, and says that it lacks the "write lock"
    When the process with the lock file is killed
    Then the second service records the plan's next decision
