@sqlite
Feature: Erased text leaves a SQLite file without harm to anyone else

  Scenario Outline: The host's rows keep their numbers after <erasure>, on <database>
    Given a host's notes, searched by row number, in the file of a service on <database>
    And an old plan that says "xylophone" beside 1 MiB of newer ones
    When the old plan goes by <erasure>
    Then the host's notes, their row numbers and their search are unchanged
    And no file of the database holds "xylophone"
    And the newer plans are whole

    Examples:
      | database                      | erasure            |
      | the host's Engine             | delete and close   |
      | the host's Engine             | prune              |
      | the host's Engine             | delete and compact |
      | the host's Engine in WAL mode | delete and close   |
      | its path                      | delete and close   |
      | its path                      | prune              |
      | its path                      | delete and compact |

  Scenario: A service that erased nothing rewrites nothing
    Given an old plan that says "xylophone" beside 2 MiB of newer ones
    And a service that does not scrub has deleted the old plan
    When a new service records a decision and closes
    Then the file has not been rewritten
    And no warning was logged about the file

  Scenario: A long reader ends the scrubbing at once
    Given an old plan that says "xylophone" beside 6 MiB of newer ones
    And my service would wait a day for a lock
    And a SQL client is in the middle of a long read
    When the old plan goes by delete and close
    Then a warning about the file names "reader, compact"
    And the database's files have grown by less than 3 MiB
    And compacting is refused, naming "reader"
    And the database's files have grown by less than 3 MiB
    When the SQL client ends its read
    And I compact the file
    Then no file of the database holds "xylophone"
    And the newer plans are whole

  Scenario Outline: A file over 32 MiB is left to compact after <erasure>
    Given an old plan that says "xylophone" beside 36 MiB of newer ones
    When the old plan goes by <erasure>
    Then the file has not been rewritten
    And a warning about the file names "compact"
    When I compact the file
    Then no file of the database holds "xylophone"
    And the database's files have shrunk
    And the newer plans are whole

    Examples:
      | erasure          |
      | delete and close |
      | prune            |

  Scenario: A nearly full disk is not filled
    Given an old plan that says "xylophone" beside 6 MiB of newer ones
    And the disk reports 2 MiB free
    When the old plan goes by delete and close
    Then the file has not been rewritten
    And a warning about the file names "disk, space"
    And compacting is refused, naming "disk, space"
    And the file has not been rewritten
    And the database's files have grown by less than 2 MiB
    And the newer plans are whole
