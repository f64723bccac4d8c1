@persistent
Feature: Calls that share a commit
  Calls that wait at the same moment are committed together. Each still succeeds or fails by itself.
  Every caller here has a plan of its own, which already holds one decision.

  Scenario Outline: Waiting calls take <commits> between them
    When these calls are made while no write can go ahead:
      | callers | call              |
      | 12      | record a decision |
      | 6       | record a context  |
      | 6       | record an outcome |
    Then the calls took <commits>
    And every call succeeded and is kept once

    @sqlite
    Examples: SQLite
      | commits  |
      | 1 commit |

    @postgres @one_server
    Examples: PostgreSQL, in three lanes
      | commits   |
      | 3 commits |

  @sqlite
  Scenario: So do writes of several rows
    When these calls are made while no write can go ahead:
      | callers | call                         |
      | 2       | record a decision            |
      | 2       | record a large context       |
      | 2       | record a large result        |
      | 2       | record a conversation's turn |
      | 2       | record a run's choice        |
      | 2       | label the plan               |
    Then the calls took 1 commit
    And every call succeeded and is kept once

  @sqlite
  Scenario: So do the calls of 64 tasks
    When 64 tasks each record a decision while no write can go ahead
    Then the calls took 1 commit
    And every call succeeded and is kept once

  @sqlite
  Scenario: Calls on a host's Engine never share one
    Given the callers' service is on a host's Engine
    When these calls are made while no write can go ahead:
      | callers | call                   |
      | 2       | record a decision      |
      | 2       | record a large context |
    Then the calls took 4 commits
    And every call succeeded and is kept once

  Scenario: A call that fails takes no neighbour with it
    Given the database refuses any entry that says "poison"
    When these calls are made while no write can go ahead:
      | callers | call                               | error                  |
      | 3       | record a large context             |                        |
      | 3       | record a decision                  |                        |
      | 3       | use an id again                    | DuplicateDecisionError |
      | 3       | record after another service has   |                        |
      | 3       | expect the wrong sequence number   | SequenceConflictError  |
      | 3       | record poison                      | StorageError           |
      | 3       | record poison with a large result  | StorageError           |
      | 3       | record a turn with a poisoned call | StorageError           |
      | 3       | record an outcome                  |                        |
    Then each call with an error raised it and changed nothing, and each of the others is kept once

  Scenario: Of the waiting calls that choose one id, one gets it
    When 9 callers record under the same new id while no write can go ahead
    Then one of those calls is kept, and the others raised a DuplicateDecisionError

  @sqlite
  Scenario: A transaction neither holds up nor undoes the calls ahead of it
    When these calls are made while no write can go ahead:
      | callers | call                                                  | error     |
      | 2       | record a large context                                |           |
      | 1       | record in a block, wait for those ahead and then fail | Abandoned |
      | 2       | record a large context                                |           |
    Then each call with an error raised it and changed nothing, and each of the others is kept once

  @sqlite
  Scenario Outline: A write that fills the disk <when> fails alone
    When these calls are made while no write can go ahead, with room on the disk for 1 MB:
      | callers | call                       | error            |
      | 2       | record a large context     |                  |
      | 2       | record a decision          |                  |
      | 1       | record a context of <size> | CannotWriteError |
      | 2       | record a large result      |                  |
    Then each call with an error raised it and changed nothing, and each of the others is kept once

    Examples:
      | when          | size |
      | at the commit | 2 MB |
      | before it     | 8 MB |

  @postgres
  Scenario: A call goes by itself if those ahead of it are stuck
    When I record a decision while every lane to the server is stuck
    Then the next sequence number is 1

  @postgres @one_server
  Scenario Outline: The connection dies <moment> a shared commit
    Given my service reaches the server through a proxy
    When these calls are made while no write can go ahead, and the connection is cut <moment> the first commit:
      | callers | call              |
      | 6       | record a decision |
      | 6       | record an outcome |
    Then every call succeeded and is kept once

    Examples:
      | moment   |
      | before   |
      | ahead of |
      | after    |

  Rule: Under the load of many threads, each recording, finishing and labelling in its own plan

    Scenario Outline: SIGKILL at <count> random moments
      When a process with 16 such threads is killed at a random moment, <count> times over
      Then every decision and outcome that a thread had been told of is in the store, and each plan verifies

      Examples: A few
        | count |
        | 2     |

      @soak
      Examples: Many
        | count |
        | 50    |

    Scenario Outline: Ctrl-C at <count> random moments
      When the main thread writes beside 6 such threads, and is interrupted at <count> random moments
      Then every decision and outcome that a thread had been told of is in the store, and each plan verifies

      Examples: A few
        | count |
        | 60    |

      @soak
      Examples: Many
        | count |
        | 3000  |

    Scenario: Forks
      When the main thread forks 3 children beside 6 such threads, and each child has a few too
      Then every decision and outcome that a thread had been told of is in the store, and each plan verifies

    Scenario: No process starves
      When 3 processes, each with 6 such threads, go on until every thread has had its share
      Then every decision and outcome that a thread had been told of is in the store, and each plan verifies
