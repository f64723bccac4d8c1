Feature: An equal large value is stored once

  Background:
    Given "page" stands for 1000000 characters of noise

  Scenario: Copies of a result, or of a metadata value beside keys that differ, take the room of one
    When I record 100 numbered decisions, each with the result <page>
    And I record 20 numbered decisions, each with the result {"page": <page>, "status": 200}
    And I record 100 numbered decisions, each with the metadata {"arguments": {"page": <page>}}
    Then all that is stored comes to between 1000 and 1300 KB

  Scenario: A value is shared however much differs beside it
    Given "note" stands for 9000 characters of noise
    When I record 10 numbered decisions, each with the metadata {"page": <page>, "a": <note>, "b": <note>}
    Then all that is stored comes to between 1000 and 1300 KB

  Scenario: An object is shared whole, its many small members too
    Given "note" stands for 9000 characters of noise
    When I record 30 numbered decisions, each with the metadata {"found": {"a": <note>, "page": <page>, "b": <note>}}
    Then all that is stored comes to between 1000 and 1100 KB

  Scenario: Large values read back exactly, also from an export
    Given "odd" stands for "\u0000 \" \\ \\u0000 ' % é😀 @[" repeated 2000 times
    And "row" stands for [1, 1.0, -0.0, true, null, {}] repeated 2000 times
    And I record "a" with metadata {"@": <odd>, "n": 1, "deep": {"er": {"still": {"x": <row>}}}, "again": <odd>}
    And I record an outcome for "a" with success true and result <odd>
    When I move the plan to a new store by export and import
    Then "a" has metadata {"@": <odd>, "n": 1, "deep": {"er": {"still": {"x": <row>}}}, "again": <odd>}
    And "a" has outcome.result <odd>
    And the plan's history verifies

  @persistent
  Scenario: The SQL view puts them together
    Given "odd" stands for "\" \\ \\u0000 ' % é😀 @[" repeated 2000 times
    And "note" stands for "\\é" repeated 3000 times
    And "nuls" stands for "a\u0000" repeated 9000 times
    And I record "a" with metadata {"\"\\": <odd>, "n": "\u0000", "again": <odd>, "a": <note>, "page": <page>, "b": <note>}
    And I record an outcome for "a" with success true and result <nuls>
    Then the SQL view has the metadata and result of "a", with U+FFFD for NUL on PostgreSQL

  Scenario: A value is erased with its last user
    Given "secret" stands for "zq7xk2vw9jf4hb8m"
    And I record "a" with metadata {"page": [<secret>, <page>]}
    And I record "b"
    And I record an outcome for "b" with success true and result [<secret>, <page>]
    And I record "c" with plan_id "other" and metadata {"copy": [<secret>, <page>]}
    When I delete "a"
    And I delete the plan "other"
    Then "b" has outcome.result [<secret>, <page>]
    And the secret can be found in the store
    When I delete "b"
    Then the secret is nowhere in the store
    And the plan's history verifies

  @persistent
  Scenario Outline: A value that was <damage> is found, never returned, and can be deleted
    Given I record "a" with metadata {"page": <page>}
    When someone runs the SQL "<SQL>"
    And I close the service and open a new one
    Then verifying the plan finds a problem with "a", and reading it raises a CorruptRecordError
    When I delete "a"
    Then the plan's history verifies

    Examples:
      | damage  | SQL                                            |
      | edited  | UPDATE cleveragents_values SET data = '[1, 2]' |
      | removed | DELETE FROM cleveragents_values                |

  Scenario: Threads share and delete one value at once
    Given "small" stands for 20000 characters of noise
    When 4 threads each record <small> as a result, read it back and delete it, 15 times
    Then all that is stored comes to between 0 and 50 KB
    And no stored text holds <small>

  @sqlite
  Scenario Outline: A <change> that runs out of disk space gives back the space that it took
    Given I record 8 decisions with different large rationales
    When a process whose files may not pass 2500 KB tries a large <change>
    Then it was told that the disk is the trouble, and the write-ahead log is empty
    And the number of decisions is 8
    And the plan's history verifies

    Examples:
      | change |
      | write  |
      | delete |
