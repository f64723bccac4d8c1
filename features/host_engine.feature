@persistent
Feature: The host's own Engine
  Its pool, settings, tables and Alembic history are left as they were.

  Scenario Outline: A host uses <engine>
    Given a host with its own tables and Alembic history, on <engine>
    When the library sets itself up on that Engine, is used in every way, fails once and is closed
    Then the host's pool, connection, settings, rows, history and logging are as they were
    And the host's transactions still roll back
    And the host's Alembic sees nothing to migrate with the library's name filter
    But the host's Alembic would drop tables without that filter

    @postgres
    Examples: PostgreSQL
      | engine                               |
      | psycopg                              |
      | psycopg2                             |
      | psycopg at the serializable level    |
      | psycopg2 in autocommit mode          |

    @sqlite
    Examples: SQLite
      | engine                                |
      | SQLite with its defaults              |
      | SQLite with the usual event listeners |

  Scenario: The host's open transaction and ours are independent
    Given a service on an Engine that the host also uses
    When I record a decision while the host has a transaction open, which it then rolls back
    Then the plan holds exactly what was acknowledged, numbered without gaps

  @sqlite
  Scenario: A SQLite database in memory is one database for all threads
    Given a service on the URL "sqlite://"
    When 4 threads each record 10 decisions through that service
    Then that service holds exactly what was acknowledged, numbered without gaps

  @sqlite
  Scenario: A host's Engine that gives each thread its own database is refused in other threads
    Given a service on the host's default Engine for "sqlite://"
    When this thread records a decision, and then another thread tries to
    Then the other thread was refused with a StorageError that says "UnitOfWork"
    And that service holds exactly what was acknowledged, numbered without gaps
