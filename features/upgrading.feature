@persistent
Feature: A database of format 1 is upgraded once, and whole

  Background:
    Given the store is a database of format 1

  Scenario: Several processes start at once
    When 4 processes open it at the same moment, and each reads all that was saved
    Then the upgraded database holds all that was saved, and verifies against the saved heads

  Scenario Outline: A process is killed at "<statement>"
    When a process that is upgrading it is killed just before "<statement>"
    Then the query "SELECT version_num FROM cleveragents_alembic_version" gives [["0001"]]
    And the upgraded database holds all that was saved, and verifies against the saved heads

    Examples:
      | statement                           |
      | CREATE TABLE cleveragents_labels    |
      | UPDATE cleveragents_alembic_version |

  Scenario: The SQL view keeps its columns and values, and a host's own view on it still works
    Given I note what the SQL view holds, and build a view of my own on it
    When I ask for the list of plans
    Then both views hold what I noted

  Scenario: The turn columns of old decisions are filled
    Given an old decision whose metadata is {"tool": "order", "model": "m", "usage": {"prompt_tokens": 9}, "duration_ms": 2}
    When I ask for the list of plans
    Then the query "SELECT tool, model, input_tokens, duration FROM cleveragents_entries WHERE model = 'm'" gives [["order", "m", 9, 2000]]

  @postgres
  Scenario: A role keeps its rights
    Given a role with the rights that release 0.1.0 asked for
    When I ask for the list of plans
    Then that role can record a large value under an id of its own, read it in the view, and delete the plan

  @postgres
  Scenario: An id that two plans race for is given once
    Then in each of 20 races for one id between two plans, one is refused as a duplicate
