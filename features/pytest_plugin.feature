@memory
Feature: The pytest plugin

  Scenario: Each test gets a fresh service, and only a failure shows its tree
    Given a test that records "tea" in the plan "quiet" and passes
    And a test that records "acme" in the plan "order-17" through a fixture of its own, and fails
    And a test that passes only if its service has no plans
    And a test that closes its service and fails
    And a test that fails without asking for a service
    When pytest runs those tests
    Then pytest reports "3 failed, 2 passed"
    And pytest's report has one tree, of "order-17", which shows "acme"
    And pytest's report says "Decisions could not be shown"

  Scenario: A run that does not use the fixture does not load the library
    Given a test that passes only if the plugin is active and these are the library's only loaded modules:
      | module                                  |
      | cleveragents.domain                     |
      | cleveragents.domain.display             |
      | cleveragents.integrations               |
      | cleveragents.integrations.pytest_plugin |
    When pytest runs those tests
    Then pytest reports "1 passed"
