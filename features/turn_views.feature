Feature: A decision tells its call, tokens and time
  The keys in metadata are the stored form. Users may record anything under them, so the views never fail.

  Scenario: A turn's calls and tokens are read back typed
    When I record the model's turn "a, b" with usage {"input_tokens": 90, "output_tokens": 7, "cached_tokens": 64}:
      | tool  | arguments        | id |
      | order | {"name": "Acme"} | c1 |
      | email | not JSON         | c2 |
    Then "a" has call.name "order", call.arguments {"name": "Acme"} and call.id "c1"
    And "a" has usage {"input_tokens": 90, "output_tokens": 7, "cached_tokens": 64, "reasoning_tokens": 0}
    And "b" has call.name "email", call.arguments "not JSON" and usage null
    And "a" has duration null

  Scenario: Token counts are understood under their providers' names
    Then a decision with this usage in its metadata has these token counts:
      | usage                                                                                                      | input | output | cached | reasoning |
      | {"prompt_tokens": 9, "completion_tokens": 4, "total_tokens": 13}                                           | 9     | 4      | 0      | 0         |
      | {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 8}, "completion_tokens_details": null}     | 9     | 0      | 8      | 0         |
      | {"completion_tokens": 4, "completion_tokens_details": {"reasoning_tokens": 3}}                             | 0     | 4      | 0      | 3         |
      | {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 8}}                                          | 9     | 0      | 8      | 0         |
      | {"output_tokens": 4, "output_tokens_details": {"reasoning_tokens": 3}}                                     | 0     | 4      | 0      | 3         |
      | {"input_tokens": 9, "input_token_details": {"cache_read": 8}, "output_token_details": {"reasoning": 3}}    | 9     | 0      | 8      | 3         |
      | {"input_tokens": 1, "output_tokens": 4, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 600} | 681   | 4      | 80     | 0         |
      | {"input_tokens": "9", "output_tokens": 4, "cached_tokens": true, "reasoning_tokens": -1}                   | 0     | 4      | 0      | 0         |

  Scenario: Values of your own under the library's keys are kept, and are not mistaken for a turn
    When I record "a" with:
      | field         | value                                                                              |
      | decision_type | tool_invocation                                                                    |
      | metadata      | {"tool": ["saw"], "usage": "heavy", "timestamp": "noon", "irreversible": "partly"} |
    And I record "b" with metadata {"tool": "saw", "usage": {"hours": 3}, "duration_ms": 1e300}
    Then "a" has call null, usage null, duration null and is_irreversible false
    And "a" has metadata {"tool": ["saw"], "usage": "heavy", "timestamp": "noon", "irreversible": "partly"}
    And "b" has call null, usage null and duration null

  Scenario: A response lasts as long as its model call
    When I record the model's answer "a", which took from "2026-03-01T10:30:00+01:00" to "2026-03-01T09:30:01.5Z"
    Then the duration of "a" in seconds is 1.5
    And "a" has metadata {"timestamp": "2026-03-01T09:30:00+00:00", "duration_ms": 1500.0}
    And the context of "a" is {"messages": [{"role": "user", "content": "Order paper"}]}

  Scenario: A call lasts as long as its tool, and its time is never guessed
    Given I record the model's turn "a, b":
      | tool  | arguments | id |
      | order | {}        | c1 |
      | email | {}        | c2 |
    When I tell the conversation that "c1" ran from "2026-03-01T09:30:00Z" to "2026-03-01T09:30:00.25Z"
    And I record an outcome for "b" with success true
    Then the duration of "a" in seconds is 0.25
    And "b" has duration null

  Scenario: A native reply is kept apart, redacted, and is not a correction's
    Given a service that hides every digit
    When I record the model's turn "a" with native {"id": "resp_17", "signature": "abc"}:
      | tool  | arguments | id |
      | order | {}        | x  |
    And I correct the call "a" with result "B" and reason "Stale replica"
    And I name the new decision "fixed"
    Then "a" has metadata {"tool": "order", "arguments": {}, "call_id": "x"}
    And what is kept natively of "a" is [{"id": "resp_##", "signature": "abc"}, null]
    And what is kept natively of "fixed" is [null, null]

  Scenario: A user's turn may continue an earlier context under a redactor
    Given a service that hides every digit
    And I record "a" with context ["card 1"]
    When I record the user's turn "b", whose context continues that of "a" with ["card 2"]
    Then the context of "b" is ["card #", "card #"]

  Scenario: A redactor that hides digits leaves a turn's time and grouping alone
    Given a service that hides every digit
    When I record the model's answer "a", which took from "2026-03-01T09:30:00Z" to "2026-03-01T09:30:02Z"
    And I record the model's turn "b, c":
      | tool  | arguments | id |
      | order | {}        | x  |
      | email | {}        | y  |
    Then "a" has metadata {"timestamp": "2026-03-01T09:30:00+00:00", "duration_ms": 2000.0}
    And "c" has metadata {"same_turn_as": <b>, "tool": "email", "arguments": {}, "call_id": "y"}

  Scenario: Times that cannot be right are refused
    Given I record the model's answer "a", which took from "2026-03-01T09:30:00Z" to "2026-03-01T09:30:00Z"
    When I try to record the model's answer "b", which took from "2026-03-01T09:30:00" to "2026-03-01T09:30:02Z"
    Then it is refused with a ValidationError naming "started_at", and nothing changes
    When I try to record the model's answer "b", which took from "2026-03-01T09:30:02Z" to "2026-03-01T09:30:00Z"
    Then it is refused with a ValidationError naming "ended_at", and nothing changes

  @memory
  Scenario: Calls that a model server numbered get their results on import
    When I import a chat in which the call to "order" has the id 7, and its result "A-1" names that id
    Then "order" has call.id "7" and outcome.result "A-1"
