Feature: What a release stored opens whole in every later one

  @sqlite
  Scenario: A database of format 1
    Given a copy of the database that format 1 wrote
    Then it holds all that format 1 stored, and verifies against the head saved then
    And its run is reused, and the plan can be added to and erased from

  Scenario: An export of format 1
    Given I import the export that format 1 wrote
    Then it holds all that format 1 stored, and verifies against the head saved then
    And its run is reused, and the plan can be added to and erased from

  @memory
  Scenario: The fixtures use every kind of entry and of stored context
    When I read the entries of the export that format 1 wrote
    Then their kinds are "recorded, superseded, outcome, snapshot, erased"
    And among them are contexts stored as "equal, a continuation, one edit, chunks, two edits"
