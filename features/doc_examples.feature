@memory @frameworks @slow
Feature: The manual's examples work

  Scenario: Every Python block runs
    Given the Python blocks of the README and of each page under docs
    When each page's blocks are run in order, as one program in an empty folder
    Then no page's program ends in an error

  Scenario Outline: The production guide's <statement> leaves out no table
    Then the production guide's "<statement>" names every table that the library has on PostgreSQL

    Examples:
      | statement              |
      | GRANT SELECT, INSERT   |
      | VACUUM (FULL, ANALYZE) |
