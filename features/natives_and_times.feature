Feature: Native replies, times, and the columns that describe a turn

  Background:
    Given "noon" is the instant "2026-03-01T13:00:00+01:00"
    And "later" is the instant "2026-03-01T12:00:01.500001Z"

  Scenario: They are kept, also through an export
    Given "long" stands for "word " repeated 9000 times
    And I record "a" with decision_type "tool_invocation" and native {"id": "é", "n": [1.0, null]}
    And I record an outcome for "a" with success true, result <long>, native [<long>], started_at <noon> and ended_at <later>
    And I record "b" with metadata {"text": <long>} and native false
    And I record "c"
    When I move the plan to a new store by export and import
    Then the native pair of "a" is [{"id": "é", "n": [1.0, null]}, [<long>]]
    And the native pair of "b" is [false, null]
    And the native pair of "c" is [null, null]
    And "a" has outcome.started_at <noon> and outcome.ended_at <later>
    And the duration of "a" in seconds is 1.500001
    And the plan's history verifies

  Scenario: A native value outlives its decision's snapshot, and is not a correction's
    Given I record "a" with context ["one"] and native {"id": 1}
    When I remove the snapshot of "a"
    And I correct "a" to "Globex" because "Too dear"
    And I name the new decision "fix"
    Then the native pair of "a" is [{"id": 1}, null]
    And the native pair of "fix" is [null, null]
    And the plan's history verifies

  Scenario: Native values are redacted, and times are not
    Given a service that hides every digit
    When I record "a" with native {"pin": "12"}
    And I record an outcome for "a" with success true, native ["34"] and started_at <noon>
    Then the native pair of "a" is [{"pin": "##"}, ["##"]]
    And "a" has outcome.started_at <noon> and outcome.ended_at null

  Scenario: Bad times and native values are refused
    Given "naive" is the instant "2026-03-01T12:00:00"
    And "summer" is the instant "2026-10-25T02:45:00" in Berlin, the first time round
    And "winter" is the instant "2026-10-25T02:15:00" in Berlin, the second time round
    And I record "a" with decision_type "tool_invocation"
    Then each of these attempts is refused and changes nothing:
      | attempt                                                                                | error           | naming     |
      | record an outcome for "a" with success true and started_at <naive>                     | ValidationError | started_at |
      | record an outcome for "a" with success true and ended_at "noon"                        | ValidationError | ended_at   |
      | record an outcome for "a" with success true, started_at <later> and ended_at <noon>    | ValidationError | ended_at   |
      | record an outcome for "a" with success true, started_at <winter> and ended_at <summer> | ValidationError | ended_at   |
      | record an outcome for "a" with success true and native <NaN>                           | ValidationError | native     |
      | record a decision with native <a bare object>                                          | ValidationError | native     |
    When I record an outcome for "a" with success true, started_at <summer> and ended_at <winter>
    Then the duration of "a" in seconds is 1800.0

  @persistent
  Scenario: An edited native value is found
    Given I record "a" with native {"id": 1}
    And I record "b" with native {"id": 2}
    When someone runs the SQL "UPDATE cleveragents_entries SET native = (SELECT native FROM cleveragents_entries WHERE plan_id = 'plan' AND position = 1) WHERE plan_id = 'plan'"
    Then verifying the plan names "a" as damaged

  @persistent
  Scenario Outline: The columns say what the views say beside <beside>, through an import and until a delete
    Given "text" stands for "x" repeated <size> times
    And "usage" stands for {"input_tokens": 9, "output_tokens": 4, "cached_tokens": 2, "reasoning_tokens": 1}
    And I record "a" with:
      | field         | value                                                                                                                                                    |
      | decision_type | tool_invocation                                                                                                                                          |
      | metadata      | {"tool": "order", "model": "m", "usage": <usage>, "timestamp": "2026-03-01T11:00:00Z", "duration_ms": 2.5, "arguments": {"a": <text>}, "notes": <text>} |
      | native        | {"id": 1}                                                                                                                                                |
    And I record an outcome for "a" with success true, native 2, started_at <noon> and ended_at <later>
    And "columns" stands for [["order", "m", 1772362800000000, 2500, 9, 4, 2, 1], [null, null, 1772366400000000, 1500001, null, null, null, null]]
    Then "a" has call.name "order" and usage <usage>
    And the entries' turn columns are <columns>
    When I move the plan to a new store by export and import
    Then the entries' turn columns are <columns>
    When I delete "a"
    Then the entries' turn columns are []
    And the query "SELECT count(native) FROM cleveragents_entries" gives [[0]]
    And the plan's history verifies

    Examples:
      | beside                 | size  |
      | little else            | 10    |
      | two middle-sized texts | 10000 |
      | two large texts        | 20000 |
