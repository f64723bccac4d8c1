@memory
Feature: The pytest plugin

  Scenario: Each test gets a fresh service, and only a failure shows its tree
    When pytest runs this file
      """
      import pytest

      def test_passes(decision_service):
          decision_service.record_decision("quiet", "response", "Which drink?", "tea")

      @pytest.fixture
      def agent(decision_service):
          return lambda: decision_service.record_decision("order-17", "response", "Which vendor?", "ac" + "me")

      def test_fails(agent):
          agent()
          assert False

      def test_is_fresh(decision_service):
          assert decision_service.list_plans() == []

      def test_closes_and_fails(decision_service):
          decision_service.close()
          assert False

      def test_unrelated():
          assert False
      """
    Then pytest reports "3 failed, 2 passed"
    And pytest's report has one tree, of "order-17", which shows "acme"
    And pytest's report says "Decisions could not be shown"

  Scenario: A run that does not use the fixture does not load the library
    When pytest runs this file
      """
      import sys

      def test_light(pytestconfig):
          assert pytestconfig.pluginmanager.has_plugin("cleveragents")
          loaded = {name for name in sys.modules if name.startswith("cleveragents.")}
          assert loaded == {"cleveragents.integrations", "cleveragents.integrations.pytest_plugin"}
      """
    Then pytest reports "1 passed"
