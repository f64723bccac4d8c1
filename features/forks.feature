@persistent
Feature: Forking after first use
  A child's writes are all kept, its ids are its own, and it never disturbs its parent.

  Scenario Outline: A program forks, and <situation>
    When a program forks in which <situation>
    Then the plan holds exactly what was acknowledged, numbered without gaps

    Examples:
      | situation                                     |
      | the parent closes first                       |
      | the parent closes at once                     |
      | the parent forgot to close an earlier service |
      | the Engine is the host's                      |
      | the host keeps a connection of its Engine     |
      | other threads write, read and fork            |

  Scenario: A parent and its children never draw the same id
    When a program forks in which both record at the same moment
    Then the plan holds exactly what was acknowledged, numbered without gaps
    And no two of the acknowledged ids are alike after their timestamps

  @sqlite
  Scenario: A program forks while it has the file open by itself
    When a program forks in which the host keeps a sqlite3 connection
    Then the plan holds exactly what was acknowledged, numbered without gaps

  @sqlite
  Scenario: A child whose writes could be lost is refused instead
    When a program forks and closes its own sqlite3 connection in that instant, and both sides then record
    Then the child's write was refused with a StorageError that says "spawn"
    And the plan holds exactly what was acknowledged, numbered without gaps

  Scenario: A child forked inside a transaction can neither join it nor spoil it
    When a program records 4 large decisions in a transaction and forks, and once the child has exited records 1 more
    Then the child's write was refused with a StorageError that says "transaction()"
    And the parent's transaction has committed 5 decisions
    And the plan's history verifies
