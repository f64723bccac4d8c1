Feature: Databases as people set them up
  What can work does, and what cannot gets a message that names the cause.

  @sqlite
  Scenario Outline: A file in a read-only folder can be read, <state>
    Given a file of format 1 in a read-only folder, <state>
    When an ordinary user reads all of it, searches for "warehouse" and tries to write
    Then that user has read all that was saved, and found 36 decisions
    And that user's write was refused, naming "read-only"

    Examples:
      | state                           |
      | as release 0.1.0 left it        |
      | once this release has opened it |

  @sqlite
  Scenario: No statement has a numbered placeholder, of which Python 3.12.1 warns
    Given a host's SQLite Engine that notes each statement
    When a service on that Engine records, reads, searches, corrects and erases
    Then none of the noted statements has a placeholder such as "?1"

  @sqlite
  Scenario: A new action goes to the database only to write its intent and its outcome
    Given a host's SQLite Engine that notes each statement
    When a run on that Engine takes 10 new actions after its first
    Then the journal was written 20 times for them, and never read

  @sqlite
  Scenario: Commits on a host's Engine reach the disk on macOS too
    Given a host's SQLite Engine that notes each statement
    When a service on that Engine records, reads, searches, corrects and erases
    Then fullfsync was on for each noted write and commit
    And fullfsync is off again on the host's connection

  @sqlite
  Scenario Outline: A relative file: URL survives a change of folder <moment>
    When a service on "sqlite:///file:relative.db?uri=true" sees the folder change <moment>
    Then its decisions are in the first folder's "relative.db", and the second folder is empty

    Examples:
      | moment                |
      | before its first use  |
      | between two uses      |

  @sqlite
  Scenario: Closing a service closes its lock file
    When a service records in a file of its own and is closed
    Then the process has no descriptor of that file's "-lock" file

  @postgres @own_server
  Scenario Outline: The libpq URL <url> works
    Then a decision recorded through "<url>" is on the server

    Examples:
      | url                                                                        |
      | postgresql://postgres@127.0.0.1:{dead_port},127.0.0.1:{port}/{database}    |
      | postgresql://postgres@127.0.0.1:{port},127.0.0.1:{dead_port}/{database}    |
      | postgresql://postgres@{encoded_folder}/{database}                          |
      | postgresql://postgres@{encoded_folder}:{port}/{database}                   |
      | postgresql:///{database}?host={folder}                                     |

  @postgres
  Scenario: An async Engine is named as the cause
    Given the sync_engine of an async Engine
    Then the first write to that database is refused, naming "async"

  @postgres
  Scenario: An encoding other than UTF8 is named as the cause
    Given a database in the encoding LATIN1
    Then the first write to that database is refused, naming "LATIN1, UTF8"

  @sqlite
  Scenario: A SQLite without FTS5 is named as the cause
    Given a SQLite that was built without FTS5
    Then the first write to that database is refused, naming "FTS5"
