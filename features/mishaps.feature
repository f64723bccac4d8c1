@persistent @slow
Feature: Crashes and other mishaps
  Nothing acknowledged is lost, nothing is half written, and later calls work.
  A writer here records, alone and in transactions, reports outcomes, corrects and erases, round after round.

  Scenario Outline: SIGKILL at <count> random moments
    When <count> writers are killed at random moments, and after each a new service writes to its plan
    Then every change that a killed writer acknowledged is in the store
    And no killed writer left a transaction, a correction or a context half written

    Examples: A few
      | count |
      | 6     |

    @soak
    Examples: Many
      | count |
      | 200   |

  Scenario Outline: Every commit is synced by default
    When the library begins a transaction on a connection of its own
    Then that connection answers "<query>" with <answer>

    @sqlite
    Examples: SQLite, where 2 means FULL
      | query              | answer |
      | PRAGMA synchronous | 2      |

    @postgres
    Examples: PostgreSQL
      | query                   | answer |
      | SHOW synchronous_commit | "on"   |

  @memory @persistent
  Scenario Outline: Ctrl-C at <count> random moments of a write
    When a writer is interrupted at <count> random moments, and after each another service writes, and then it does
    Then no interrupt left a transaction open
    And no interrupt left a transaction, a correction or a context half written
    And after each interrupt the writer's cache equalled the store

    Examples: A few
      | count |
      | 24    |

    @soak
    Examples: Many
      | count |
      | 1500  |

  Rule: A write that cannot be made says why, changes nothing, and works once the cause is gone
    The kinds of write are a decision, one with a large context, an outcome, a correction and a transaction.

    Scenario Outline: Writing while <trouble>
      Given the store already holds a decision with a context
      When each kind of write is tried while <trouble>, and again afterwards
      Then each write in the trouble failed with a StorageError that says "<words>" and quotes no content
      And no write in the trouble changed anything
      And each write afterwards succeeded, and the cache equalled the store

      Examples: Any database
        | trouble                                      | words    |
        | another service's transaction holds the plan | timeout= |

      @sqlite
      Examples: SQLite
        | trouble                                    | words        |
        | the process may not make a file grow       | free space   |
        | the database has no pages left             | disk is full |
        | the file is read-only for an ordinary user | read-only    |
        | another program holds SQLite's lock        | timeout=     |

      @postgres
      Examples: PostgreSQL
        | trouble                                  | words        |
        | the server reports a full disk           | disk is full |
        | the server is read-only after a failover | read-only    |

  Rule: Memory stays within the cache limit plus a constant

    Scenario Outline: <decisions> decisions, many times what the cache holds
      When a process with a cache of <cache> MiB records and reads <decisions> decisions over <plans> plans
      Then its memory has grown by at most the cache and <constant> MiB more

      @sqlite
      Examples: Small
        | decisions | plans | cache | constant |
        | 10000     | 200   | 1     | 17       |

      @soak
      Examples: Large
        | decisions | plans | cache | constant |
        | 1000000   | 10000 | 64    | 32       |
