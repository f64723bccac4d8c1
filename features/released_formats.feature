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
  Scenario: The fixtures of format 1 use every kind of entry and of stored context
    When I read the entries that format 1 exported
    Then their kinds are "recorded, superseded, outcome, snapshot, erased"
    And among them are contexts stored as "equal, a continuation, one edit, chunks, two edits"

  @persistent
  Scenario: A database of format 2
    Given the store is the database that format 2 wrote
    Then it gives every answer that was saved with it
    And its SQL view and its costs are as they were
    When its backlog is indexed
    Then it gives every answer that was saved with it
    And its steps are reused, its deleted steps do not run again, and its chosen id is taken
    And its waiting question takes the answer "yes"
    And after I erase "Globex" and delete the plan "shop", the others verify against their saved heads

  Scenario: The exports of format 2
    Given I import the exports that format 2 wrote
    Then it gives every answer that was saved with it
    And its steps are reused, its deleted steps do not run again, and its chosen id is taken
    And its waiting question takes the answer "yes"
    And after I erase "Globex" and delete the plan "shop", the others verify against their saved heads

  @frameworks @persistent
  Scenario: The agents that format 2 recorded replay offline from its database
    Given the store is the database that format 2 wrote
    Then each framework's agent replays its re-run with no model, tool or write, and answers "Globex asks 90. Rules: recycled only."
    And the agent that was recorded under redaction replays likewise, and answers "Acme asks 100. Rules: recycled only."

  @frameworks @memory
  Scenario: The agents that format 2 recorded replay offline from its exports
    Given I import the exports that format 2 wrote
    Then each framework's agent replays its re-run with no model, tool or write, and answers "Globex asks 90. Rules: recycled only."

  @memory
  Scenario: The fixtures of format 2 use every kind of entry and of stored context, and every field
    When I read the entries that format 2 exported
    Then their kinds are "recorded, superseded, outcome, snapshot, erased, started, rewritten"
    And among them are contexts stored as "equal, a continuation, one edit, chunks, two edits"
    And their bodies use every field:
      | of             | fields |
      | a decision     | 11     |
      | an outcome     | 9      |
      | a deleted step | 3      |

  @persistent
  Scenario: The databases of format 2 use all that they can store
    Given the store is the database that format 2 wrote
    Then the query "SELECT DISTINCT kind FROM cleveragents_entries ORDER BY kind" gives [[0], [1], [2], [3], [4], [5], [6]]
    And each column of each of its tables has a value
    And its search index and its facts are built, and each has a backlog

  @sqlite
  Scenario: The migrations still make the schema of format 1
    Given the store is a database of format 1
    Then its schema is the one that today's migrations make up to revision "0001"

  @persistent
  Scenario: The migrations still make the schema of format 2
    Given the store is the database that format 2 wrote
    Then its schema is the one that today's migrations make up to revision "0002"

  @memory
  Scenario: No released migration or fixture has changed
    Then each migration and its format's fixtures have the checksums that were saved with them
