@persistent
Feature: Decisions commit and roll back with the host's own transaction
  The host keeps orders in the same database, and passes its connection to transaction().

  Scenario Outline: The host's <handle> decides what lasts, with a service on its <source> and <driver>
    Given a host with a <handle>, on SQLite or <driver>, whose service is on its <source>
    And I record "a" with context ["one"]
    When the host adds the order "paper"
    And I join the host's transaction
    And I record "b" with context ["one", "two"]
    And I record an outcome for "a" with success true
    Then the plan lists "a, b"
    And another thread, using the same service, sees the choices "a"
    When the host rolls back
    Then the plan lists "a"
    And "a" has outcome null
    When the host adds the order "ink"
    And I record "c"
    And the host opens a savepoint
    And I record "d"
    And I delete "a"
    And the host rolls its savepoint back
    And the host opens a savepoint
    And I record "e"
    And the host releases its savepoint
    And the host commits
    Then another thread, using the same service, sees the choices "a, c, e"
    When I record "f"
    And I leave the host's transaction
    Then the host's connection has the settings that it began with
    When the host rolls back
    Then the plan lists "a, c, e"
    And the context of "a" is ["one"]
    And a search for "f" finds nothing
    And the host's orders are "ink"
    And the host's connection has seen 1 commit
    And the plan's history verifies

    Examples:
      | handle     | driver   | source |
      | Connection | psycopg  | Engine |
      | Connection | psycopg2 | URL    |
      | Session    | psycopg  | URL    |
      | Session    | psycopg2 | Engine |

  Scenario Outline: The async service joins a <handle> too
    Given a host with a <handle>, on SQLite or <driver>, whose service is on its Engine
    When the host adds the order "paper"
    And an async service records "a" in the host's transaction
    And the host rolls back
    And an async service records "b" in the host's transaction
    Then another thread, using the same service, sees no choices
    When the host commits
    Then the plan lists "b"
    And "b" has sequence_number 0

    Examples:
      | handle     | driver   |
      | Connection | psycopg  |
      | Session    | psycopg2 |

  Scenario Outline: Tables made for a request that is rolled back are made again, in <database>
    Given the store is <database>
    And a host with a Session, on SQLite or <driver>, whose service is on its <source>
    When the host adds the order "paper"
    And I join the host's transaction
    And I record "a"
    And the host rolls back
    And I record "b"
    And I leave the host's transaction
    And the host rolls back
    And I record "c"
    And I join the host's transaction
    And I record "d"
    And I leave the host's transaction
    And the host commits
    Then the plan lists "c, d"
    And the plan's history verifies

    Examples:
      | database               | driver   | source |
      | an empty database      | psycopg  | Engine |
      | an empty database      | psycopg2 | URL    |
      | a database of format 1 | psycopg  | URL    |
      | a database of format 1 | psycopg2 | Engine |

  Scenario: Every kind of change is undone, in the cache and the search index too
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    And "page" stands for "text " repeated 9000 times
    And I record "a" with context [<page>] and metadata {"page": <page>}
    And I record 40 decisions with plan_id "other" and question "Which walrus?"
    When I join the host's transaction
    And I correct "a" to "puffin" because "Wrong"
    And I record the model's turn "call":
      | tool  | arguments        | id |
      | order | {"name": "Acme"} | c1 |
    And I ask for a search for "walrus"
    And I delete "a"
    And I delete the plan "other"
    And I leave the host's transaction
    And the host rolls back
    Then the plan's active decisions are "a"
    And "a" has metadata {"page": <page>}
    And the context of "a" is [<page>]
    And the number of decisions in "other" is 40
    And a search for "puffin" finds nothing
    And the plan's history verifies

  Scenario: A refused call and a failed inner block leave the host's transaction usable
    Given a host with a Session, on SQLite or psycopg2, whose service is on its Engine
    And I record "elsewhere" with plan_id "other"
    When the host adds the order "paper"
    And I join the host's transaction
    And I record "a"
    Then each of these attempts is refused and changes nothing:
      | attempt                                                  | error                  |
      | record a decision with decision_id <elsewhere>           | DuplicateDecisionError |
      | record a decision with expected_sequence 7               | SequenceConflictError  |
      | record a decision with parent_decision_id <an unused id> | DecisionNotFoundError  |
    When I enter a transaction block
    And I record "b"
    And I enter a transaction block
    And I record "c"
    And the transaction block raises an error
    And the transaction block ends
    And I enter a transaction block
    And I record "d"
    And the transaction block raises an error
    And I leave the host's transaction
    Then the host's connection has the settings that it began with
    When the host adds the order "ink"
    And the host commits
    Then the plan lists "a, b"
    And the host's orders are "ink, paper"

  Scenario: A host that catches an error from the joined block still decides what lasts
    Given a host with a Session, on SQLite or psycopg, whose service is on its Engine
    When I join the host's transaction
    And I record "a"
    And an error leaves the joined block, and the host catches it
    And the host commits
    Then the plan lists "a"

  Scenario: The host's savepoints work inside an inner block
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    When I join the host's transaction
    And I enter a transaction block
    And I record "a"
    And the host opens a savepoint
    And I record "b"
    And the host rolls its savepoint back
    Then the plan lists "a"
    And the host's connection has the settings that it began with
    When I record "c"
    And the transaction block ends
    And I leave the host's transaction
    And the host commits
    Then the plan lists "a, c"
    And the plan's history verifies

  Scenario: The host may roll back inside an inner block, which then fails and keeps nothing
    Given a host with a Session, on SQLite or psycopg, whose service is on its Engine
    And I record "a"
    When I join the host's transaction
    And I enter a transaction block
    And I record "b"
    And the host rolls back
    Then recording more and ending the inner block is refused, naming "host"
    When I leave the host's transaction
    And the host commits
    Then the plan lists "a"

  Scenario Outline: Another thread's write to the plan waits until the host <ends>
    Given a host with a Connection, on SQLite or psycopg, whose service is on its <source>
    And I record "a"
    When I join the host's transaction
    And I record "b"
    And another thread starts to record "d"
    And I record "c"
    And I leave the host's transaction
    And the host <ends>
    And the other thread finishes
    Then the plan lists "<listed>"
    And the plan's history verifies

    Examples:
      | source | ends       | listed     |
      | Engine | commits    | a, b, c, d |
      | URL    | rolls back | a, d       |

  @sqlite
  Scenario: A host that has begun without taking the lock waits for another writer
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    When the host runs "BEGIN"
    And I join the host's transaction
    And I record "b" while another service holds "a" uncommitted for a moment
    And I leave the host's transaction
    And the host commits
    Then the plan lists "a, b"

  Scenario Outline: A host whose view is from before I <change> is told to run again
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    And I record "a"
    When the host reads in a transaction that keeps its first view
    And I <change>
    And I join the host's transaction
    And I try to record "c"
    Then it is refused with a StorageError naming "run that again", and nothing changes
    When I leave the host's transaction
    And the host commits
    Then the number of decisions is <count>

    Examples:
      | change          | count |
      | record "b"      | 2     |
      | delete the plan | 0     |

  @postgres
  Scenario: The decisions go to the schema that the host's transaction has chosen
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    And I record "a"
    When the host runs "CREATE SCHEMA acme; SET LOCAL search_path TO acme, public"
    And I join the host's transaction
    And I record "b"
    Then the plan lists "b"
    When I leave the host's transaction
    And the host commits
    Then the plan lists "a"
    And the query "SELECT chosen_option FROM acme.cleveragents_decisions" gives [["b"]]

  Scenario: A connection that cannot be joined is refused
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    Then recording through each of these is refused with a ValidationError:
      | connection                       | naming     |
      | a connection in autocommit mode  | autocommit |
      | a closed connection              | closed     |
      | a connection to another database | database   |
      | the Engine itself                | Engine     |
      | a Session with only binds        | bind       |
    And a service in memory refuses the host's connection, naming "memory"
    And the plan lists nothing

  Scenario: The host's listeners see the library's statements
    Given a host with a Connection, on SQLite or psycopg, whose service is on its Engine
    When I record "a" with rationale "walrus"
    And I join the host's transaction
    And I record "b" with rationale "puffin"
    And I ask for the decision "a"
    Then the host's listener has seen statements with each of "walrus, puffin, FROM"

  @postgres
  Scenario Outline: A tenant whose schema is <state> is refused, and public is left alone
    Given I record "a"
    And a role that may use public and not the schema "closed"
    When a service whose connections have the search_path "<path>" tries to record and to list
    Then both were refused, naming "search_path"
    And the plan lists "a"

    Examples:
      | state          | path           |
      | missing        | nosuch, public |
      | closed to them | closed, public |
