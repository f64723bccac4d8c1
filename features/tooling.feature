@memory
Feature: The checkout and its test tools

  Scenario: The alembic and robot folders do not shadow the packages of those names
    When a Python started in the checkout looks there for "alembic, robot"
    Then it finds only folders that give way to an installed package

  Scenario: A failing property shows its counterexample
    Given a property that holds only for numbers below 1234
    When a step fails on that property
    Then the step's report shows "number=1234"
