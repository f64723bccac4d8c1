Feature: Importing the package and opening a database
  Words in {braces} stand for the scenario's own folder, databases, server and port.

  @memory
  Scenario: Importing has no side effects
    When a new process imports every public name
    Then it has printed nothing, and has left these as they were:
      | state                   |
      | the number of threads   |
      | the files in its folder |
      | the environment         |
      | the root logger         |

  @memory
  Scenario: The in-memory mode does not import the database stack
    When a new process records, reads, searches and verifies in memory
    Then that process has not imported "sqlalchemy, alembic, psycopg, sqlite3, typer, rich"

  @sqlite
  Scenario: Alembic is imported only when the schema is behind
    When a new process records, reads, searches and verifies in a database that is up to date
    Then that process has not imported "alembic"

  @memory
  Scenario: The fixed paths hold the public names
    When I import these names from these modules:
      | module                                | names                                                                                                |
      | domain.models.core.decision           | Decision, DecisionType, ContextSnapshot, ArtifactRef                                                 |
      | application.services.decision_service | DecisionService, SnapshotStore, DuplicateDecisionError, DecisionNotFoundError, SequenceConflictError |
      | infrastructure.database.repositories  | DecisionRepository                                                                                   |
    Then each is the very object that the package itself exports

  @memory
  Scenario: Errors descend from one base and survive pickling
    When I make each of these errors with the message "what went wrong":
      | error                  | parents                       |
      | ValidationError        | CleverAgentsError, ValueError |
      | BusinessRuleViolation  | CleverAgentsError             |
      | DuplicateDecisionError | BusinessRuleViolation         |
      | SequenceConflictError  | BusinessRuleViolation         |
      | RepeatedEffectError    | CleverAgentsError             |
      | ResourceNotFoundError  | CleverAgentsError             |
      | DecisionNotFoundError  | ResourceNotFoundError         |
      | StorageError           | CleverAgentsError             |
      | CorruptRecordError     | StorageError                  |
    Then each can be caught as any of its parents
    And a pickled copy of each has its type and the message "what went wrong"

  @memory
  Scenario: A pickled error keeps its decision id
    When I try to ask for the decision <an unused id>
    Then it is refused with a DecisionNotFoundError, and nothing changes
    And a pickled copy of that error has the decision id <an unused id>

  @memory
  Scenario: Settings are frozen and hold no database, so nobody gets the in-memory mode by mistake
    Given the default settings
    Then their cache holds 64 MiB
    And each of these attempts is refused and changes nothing:
      | attempt                                                  | error           | naming       |
      | make settings with database_url "sqlite://"              | ValueError      | database_url |
      | change those settings to cache_bytes 1                   | ValueError      | frozen       |
      | make a service whose first argument is "decisions.db"    | ValidationError | UnitOfWork   |
      | make a service whose first argument is a UnitOfWork      | ValidationError | unit_of_work |
      | make a service whose unit of work is only "decisions.db" | ValidationError | UnitOfWork   |

  Scenario: A closed service says so, and closing again is harmless
    When I close the service, and then close it again
    Then recording and listing each raise a StorageError that says "closed"

  @sqlite
  Scenario: A path, a URL or an Engine names a SQLite database
    Given I am in an empty working folder
    Then each of these opens a new database, which still has its decision when it is opened again:
      | given as  | database                    |
      | a Path    | {folder}/as path.db         |
      | text      | {folder}/100% odd?name#é.db |
      | text      | relative.db                 |
      | text      | sqlite://{new database}     |
      | an Engine | sqlite://{new database}     |

  @postgres
  Scenario: Each spelling of a PostgreSQL URL works, and so does an Engine
    Given I am in an empty working folder
    Then each of these opens a new database, which still has its decision when it is opened again:
      | given as         | database                             |
      | text             | postgresql://{new database}          |
      | text             | postgres://{new database}            |
      | a SQLAlchemy URL | postgresql+psycopg://{new database}  |
      | an Engine        | postgresql+psycopg://{new database}  |
      | an Engine        | postgresql+psycopg2://{new database} |

  @sqlite
  Scenario: With no argument the environment names the database, or else it is decisions.db
    Given I am in an empty working folder
    When a service records without being told which database to use
    Then the database "decisions.db" holds that one decision
    When CLEVERAGENTS_DATABASE_URL is "sqlite:///named.db"
    And a service records without being told which database to use
    Then the database "named.db" holds that one decision

  @persistent @one_server
  Scenario: The migrations build exactly the tables that the code declares
    When a second database is made straight from the declared tables
    Then the migrated database has the same tables, columns, keys and indexes as that one

  @persistent
  Scenario: A schema newer than the library is refused
    Given the database says that a later release migrated it
    When I try to use the database "{this database}"
    Then the database is refused with a StorageError that says "upgrade"

  @persistent
  Scenario: A reader can ask that nothing be created
    When I try to use the database "{an empty database}" with create false
    Then the database is refused with a StorageError that says "no"
    When I try to use the database "{folder}/absent.db" with create false
    Then the database is refused with a StorageError that says "absent.db"
    And the folder has no file "absent.db"

  @sqlite
  Scenario: A file that is not a database is refused and left as it was
    Given the folder has a file "notes.txt" with 500 lines of "My notes"
    When I try to use the database "{folder}/notes.txt"
    Then the database is refused with a StorageError that says "not a"
    And the folder's file "notes.txt" still has just 500 lines of "My notes"
    When I try to use the database "{folder}"
    Then the database is refused with a StorageError that says "folder"

  @postgres
  Scenario: A server that cannot be used is named, and the password is not
    Given a loopback port where nothing listens
    Then each of these URLs is refused with a StorageError whose traceback does not show "hunter2":
      | URL                                                                   | naming         |
      | postgresql://ada:hunter2@127.0.0.1:{port}/plans                       | 127.0.0.1      |
      | postgresql://127.0.0.1:{port}/plans?password=hunter2                  | 127.0.0.1      |
      | postgresql://{user}:hunter2@{server}/absent                           | does not exist |
      | mysql://ada:hunter2@127.0.0.1:{port}/plans                            | postgresql://  |
      | postgresql://ada:hunter2@127.0.0.1:port/plans                         | URL            |
      | postgresql://ada:x@127.0.0.1:{port}/hunter2@127.0.0.1:{port}/plans    | URL            |
      | postgresql://127.0.0.1:{port}/plans?password=hunter2@127.0.0.1:{port} | URL            |
      | postgresql+psycopg:/ada:hunter2@127.0.0.1:{port}/plans                | URL            |

  @postgres
  Scenario: A unit of work does not show its password
    When I make a unit of work for "postgresql://{user}:hunter2@{server}/plans"
    Then neither its printed form nor its location shows "hunter2"
