@postgres @slow
Feature: A server that is busy or frozen
  A call waits as long as the timeout allows, and never for ever.

  Scenario Outline: A write waits for the lock that <command> takes, up to the timeout
    Given a service on <database> with a timeout of 30 s has recorded "first"
    When "second" is recorded while another client locks <tables> in <mode> mode for a second of its wait
    Then the plan's choices on the server are "first, second"
    Given a service on <database> with a timeout of 1 s has recorded "third"
    When "fourth" is recorded while another client keeps <tables> locked in <mode> mode
    Then that write has failed, naming "lock, 1 s"
    And the plan's choices on the server are "first, second, third"

    Examples:
      | command      | mode             | tables           | database          |
      | CREATE INDEX | SHARE            | the journal      | a URL             |
      | CREATE INDEX | SHARE            | the journal      | a psycopg2 Engine |
      | VACUUM FULL  | ACCESS EXCLUSIVE | the other tables | a URL             |

  @own_server
  Scenario Outline: A write to a frozen server fails on <database>, and is safe to retry
    Given a service on <database> with a timeout of 1 s has recorded "first"
    When the server's processes are suspended
    Then recording "second" ends in a StorageError
    When the server thaws
    And I retry "second" with the error's decision id
    Then the plan's choices on the server are "first, second"

    Examples:
      | database          |
      | a URL             |
      | a psycopg Engine  |
      | a psycopg2 Engine |

  @own_server
  Scenario Outline: Reads from a frozen server fail on <database>, on an old connection and on a new one
    Given a service on <database> with a timeout of 1 s has recorded "first"
    When the server's processes are suspended
    Then listing the plans ends in a StorageError
    And listing the plans ends in a StorageError
    When the server thaws
    Then the plan's choices on the server are "first"

    Examples:
      | database                     |
      | a URL                        |
      | a psycopg2 Engine            |

  Scenario Outline: A commit whose answer never comes is kept once, on <database>
    Given the way to the server can be frozen
    And a service on <database> with a timeout of 1 s has recorded "first"
    When the way freezes as soon as the next commit has passed
    Then recording "second" ends in a StorageError
    When the server thaws
    And I retry "second" with the error's decision id
    Then the plan's choices on the server are "first, second"

    Examples:
      | database          |
      | a URL             |
      | a psycopg2 Engine |

  Scenario Outline: A slow statement on a live server is left to finish, on <database>
    Given a service on <database> with a timeout of 1 s has recorded "first"
    And the server takes 4 s over each commit
    Then recording "second" succeeds without losing a connection
    And the plan's choices on the server are "first, second"

    Examples:
      | database          |
      | a URL             |
      | a psycopg2 Engine |
