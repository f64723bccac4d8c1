@memory @frameworks @slow
Feature: An incident becomes a regression test
  The app builds its agent on import, with a real provider's client and a service of its own.

  Background:
    Given an app whose agent is told "Be brief.", and whose test of a refund was recorded with --record-replays

  Scenario: Sync and async tests replay with no key, no server and no tool
    Given the app's tests are:
      """
      pytestmark = pytest.mark.replay("incidents/order-17.jsonl")

      @pytest.fixture(scope="module")
      def anyio_backend():
          return "asyncio"

      @pytest.fixture(scope="module")
      async def task_that_began_earlier(anyio_backend):
          yield

      def test_sync(replay, decision_service):
          assert [agent.run_sync(text).output for text in replay.user_turns] == ["Refunded."]
          assert decision_service.count_decisions("order-17") == 3

      @pytest.mark.asyncio
      async def test_asyncio():
          assert (await agent.run("Refund order 17")).output == "Refunded."

      @pytest.mark.anyio
      async def test_anyio(task_that_began_earlier):
          assert (await agent.run("Refund order 17")).output == "Refunded."

      class TestUnit(IsolatedAsyncioTestCase):
          async def test_unittest(self):
              assert (await agent.run("Refund order 17")).output == "Refunded."
      """
    And a further file of tests has:
      """
      import os

      def test_has_no_dummy_key():
          assert "OPENAI_API_KEY" not in os.environ
      """
    When pytest runs them with no key, and with the model's server stopped
    Then pytest reports "5 passed"
    And the app has made no refund

  Scenario: A changed prompt fails with a short diff, unless the change is ignored
    Given the app's agent is told "Be kind."
    And the app's tests are:
      """
      @pytest.mark.replay("incidents/order-17.jsonl")
      def test_strict():
          agent.run_sync("Refund order 17")

      @pytest.mark.replay("incidents/order-17.jsonl", ignore=["brief|kind"])
      def test_lenient():
          agent.run_sync("Refund order 17")

      @pytest.mark.replay("incidents/order-17.jsonl", ignore=["brief|kind"])
      def test_that_stops_early():
          with pytest.raises(Exception, match="request_limit"):
              agent.run_sync("Refund order 17", usage_limits=UsageLimits(request_limit=1))

      @pytest.mark.replay("incidents/order-18.jsonl")
      def test_unrecorded():
          agent.run_sync("Refund order 18")

      @pytest.fixture
      def answer():
          return agent.run_sync("Refund order 17")

      @pytest.mark.replay("incidents/order-17.jsonl")
      def test_whose_fixture_runs_the_agent(answer):
          pass
      """
    When pytest runs them with no key, and with the model's server stopped
    Then pytest reports "2 failed, 1 passed, 2 errors"
    And pytest's report has these lines:
      """
      - "Be brief."
      + "Be kind."

      If that is intended, record it anew: pytest --record-replays tests/test_app.py::test_strict
      """
    And pytest's report says "was stopped before it went live"
    And pytest's report says "the run ended with 1 of the recorded turns of plan 'order-17' unused"
    And pytest's report says "with the real model and tools: pytest --record-replays tests/test_app.py::test_unrecorded"
    And the app has made no refund

  Scenario: Recording anew replaces the file of a test that passes
    Given the app's agent is told "Be kind."
    And the app's tests are:
      """
      @pytest.mark.replay("incidents/order-17.jsonl")
      def test_refund(replay):
          assert [agent.run_sync(text).output for text in replay.user_turns] == ["Refunded."]

      @pytest.mark.replay
      def test_with_no_path():
          agent.run_sync("Refund it")
          agent.run_sync("Refund it, in another conversation")
      """
    When pytest records them anew
    And pytest runs them with no key, and with the model's server stopped
    Then pytest reports "2 passed"
    And the app also has the recording "tests/replays/test_app/test_with_no_path.jsonl"

  Scenario: A test that fails, or runs no agent, leaves the file as it was
    Given the app's tests are:
      """
      pytestmark = pytest.mark.replay("incidents/order-17.jsonl")

      def test_that_fails():
          assert agent.run_sync("Refund order 17").output == "Refused."

      def test_that_runs_no_agent():
          pass
      """
    When pytest records them anew
    Then pytest reports "2 failed"
    And pytest's report says "Nothing was recorded"
    And the recording is as it was

  Scenario: What the app redacts does not reach the file
    Given the app's own service redacts
    When pytest records them anew
    Then pytest reports "1 failed"
    And pytest's report says "Override the decision_service fixture"
    And the recording is as it was
