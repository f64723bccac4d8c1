@postgres @slow
Feature: Losing the connection to PostgreSQL
  The service recovers by itself and makes each change exactly once.

  Background:
    Given my service reaches the server through a proxy
    And "prompt" stands for "first " repeated 500 times
    And I record "a" with context [<prompt>]
    And I record "b" with context [<prompt>, "second"] and parent_decision_id <a>

  Scenario Outline: The connection dies <moment> a commit
    Each change adds that many entries to the plan's history, and the cache then equals the store.

    Given the server takes <delay> s over each commit
    Then with the connection cut <moment> its commit, each of these changes is made exactly once:
      | change                                                                    | entries | returns                     |
      | record a decision with parent_decision_id <b>                             | 1       | the decision numbered 2     |
      | record a decision with decision_id <an unused id> and expected_sequence 3 | 1       | the decision <an unused id> |
      | record a decision with context [<9,000 random letters>]                   | 1       | the decision numbered 4     |
      | record an outcome for "a" with success true                               | 1       | the decision "a"            |
      | correct "a" to "other" because "wrong"                                    | 4       | the decision numbered 5     |
      | delete "a"                                                                | 1       | true                        |
      | delete the plan                                                           | -11     | 5                           |

    Examples:
      | moment   | delay |
      | before   | 0     |
      | ahead of | 0     |
      | during   | 0.1   |
      | after    | 0     |

  Scenario Outline: The connection dies <moment> the commit of an action's intent
    Given the server takes <delay> s over each commit
    Then with the connection cut <moment> its commit, a run's second action is recorded and carried out once

    Examples:
      | moment | delay |
      | before | 0     |
      | during | 0.1   |
      | after  | 0     |

  Scenario Outline: A transaction whose connection dies <moment> its commit is <fate>
    Given the server takes 0.1 s over each commit
    When I enter a transaction block
    And I record "c"
    And I record "d" with plan_id "other"
    And I delete "a"
    Then with the connection cut <moment> its commit, ending the block <ending>
    And the next sequence number is <next>
    And the number of decisions in "other" is <others>
    And the plan lists "<left>"
    And the plan's history verifies

    Examples:
      | moment   | fate             | ending                    | next | others | left |
      | before   | reported as lost | says that it was not kept | 2    | 0      | a, b |
      | ahead of | kept             | succeeds                  | 3    | 1      | b, c |
      | during   | kept             | succeeds                  | 3    | 1      | b, c |
      | after    | kept             | succeeds                  | 3    | 1      | b, c |

  Scenario: A kept transaction is recognised though others have since changed its plans
    When I enter a transaction block
    And I record "c" with plan_id "other"
    And I delete the plan
    And I record "d" with plan_id "third"
    And another service is set to make these changes the moment the commit lands:
      | change                  |
      | record a decision       |
      | delete the plan "other" |
    Then with the connection cut after its commit, ending the block succeeds
    And the number of decisions in "other" is 0
    And the plan "third" lists "d"

  Scenario: A transaction that loses its connection half way keeps nothing
    When I enter a transaction block
    And I record a decision
    And I ask for the list of plans
    And the server ends all connections
    Then the next write in the block fails, and so does ending it
    And the store is as it was before the block

  Scenario Outline: If the server stays away, the error carries the id to retry with
    Given my service reaches the server through a proxy, and waits 1 s for it
    Then recording with the connection cut for good <moment> its commit fails with an id to retry with
    And retrying with that id once the server is back <retry>
    And the number of decisions is 3

    Examples:
      | moment | retry                   |
      | before | records it              |
      | after  | finds it already in use |

  Scenario: If the server stays away, a transaction does not claim to know its fate
    Given my service reaches the server through a proxy, and waits 1 s for it
    When I enter a transaction block
    And I record a decision
    Then with the connection cut for good after its commit, ending the block says that a commit went unanswered and may have been kept

  Scenario: The server restarts, and crashes, under busy writers
    When 4 threads record on a server that is restarted once cleanly and once by a crash
    Then the plan holds exactly what was acknowledged, numbered without gaps

  Scenario: PgBouncer in transaction mode works with default settings
    Given an empty database behind PgBouncer in transaction mode
    When 4 threads each open it and record 12 decisions with large contexts in a plan of their own
    And each of those threads, in one transaction, records in a common plan and corrects its second decision
    And each of those threads erases its first decision
    Then through PgBouncer each thread reads back its other contexts, and a search finds only its correction
    And through PgBouncer each thread's history verifies
    And the server itself holds plans of [4, 12, 12, 12, 12] decisions
