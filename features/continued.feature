Feature: A context can be given as an earlier one and its new messages

  Scenario: It is stored as if the whole had been passed
    Then continuing each of these contexts gives the hash, bytes and value of the whole:
      | earlier                                         | new                | whole                                                |
      | ["a"]                                           | ["b", {"c": 1.0}]  | ["a", "b", {"c": 1.0}]                               |
      | []                                              | ["a"]              | ["a"]                                                |
      | []                                              | []                 | []                                                   |
      | ["a"]                                           | []                 | ["a"]                                                |
      | [[]]                                            | [[]]               | [[], []]                                             |
      | ["["]                                           | ["]"]              | ["[", "]"]                                           |
      | {"messages": []}                                | [null]             | {"messages": [null]}                                 |
      | {"messages": ["a"], "tools": ["t"]}             | ["b"]              | {"messages": ["a", "b"], "tools": ["t"]}             |
      | {"model": "é😀", "messages": ["ü"], "n": 1}      | ["日本", "\u0000\""] | {"model": "é😀", "messages": ["ü", "日本", "\u0000\""], "n": 1} |
      | {"x": {"messages": [1]}, "messages": [2]}       | [3]                | {"x": {"messages": [1]}, "messages": [2, 3]}         |
      | {"x": "\"messages\":[]", "messages": [2]}       | [3]                | {"x": "\"messages\":[]", "messages": [2, 3]}         |

  Scenario: Branches from one decision do not see each other
    Given I record "a" with context {"messages": ["one"], "model": "m"}
    When I record "b" continuing "a" with ["two"]
    And I record "c" continuing "b" with ["left"]
    And I record "d" continuing "b" with ["right"]
    And I have another service record "e" continuing "c" with ["again"]
    And I close the service and open a new one
    And I record "f" continuing "d" with ["later"]
    Then the context of "b" is {"messages": ["one", "two"], "model": "m"}
    And the context of "e" is {"messages": ["one", "two", "left", "again"], "model": "m"}
    And the context of "f" is {"messages": ["one", "two", "right", "later"], "model": "m"}
    And the plan's history verifies

  Scenario: What a rolled-back block added is not continued
    Given I record "a" with context ["one"]
    When I enter a transaction block
    And I record "b" continuing "a" with ["undone"]
    And the transaction block raises an error
    And I record "c" continuing "a" with ["two"]
    Then the context of "c" is ["one", "two"]
    When I try to record "d" continuing "b" with ["three"]
    Then it is refused with a DecisionNotFoundError, and nothing changes

  Scenario: A correction, or a decision of another plan, can be continued
    Given I record "a" with context ["one"]
    And I correct "a" to "Globex" because "Too dear"
    And I name the new decision "fix"
    When I record "b" continuing "fix" with ["two"]
    And I record "c" continuing "b" with ["three"], with plan_id "other"
    And I delete the plan
    Then the context of "c" is ["one", "two", "three"]

  @persistent
  Scenario: An id that has since been used again in another plan means the new decision
    Given I record "a" with context ["old"]
    And I have another service delete the plan
    And I have another service record "again" with plan_id "other", decision_id <a> and context ["new"]
    When I record "b" continuing "a" with ["two"]
    Then the context of "b" is ["new", "two"]

  Scenario: The new messages are redacted, and a snapshot is kept beside them
    Given a service that hides every digit
    And "refs" stands for a snapshot with hot_context_ref "s3://ref"
    And I record "a" with context {"messages": ["pin 12"]}
    When I record "b" continuing "a" with ["pin 34"], with context_snapshot <refs>
    Then the context of "b" is {"messages": ["pin ##", "pin ##"]}
    And "b" has context_snapshot.hot_context_ref "s#://ref"
    And a lookup by the hash of {"messages": ["pin ##", "pin ##"]} finds "b"

  Scenario: The size limit is that of the whole
    Given a service whose settings are max_context_bytes 2000
    And "half" stands for "x" repeated 1200 times
    And I record "a" with context [<half>]
    Then each of these attempts is refused and changes nothing:
      | attempt                                                       | error           | naming |
      | record "b" continuing "a" with [<half>]                       | ValidationError | 2,000  |
      | record "b" continuing "a" with [<half>], with plan_id "other" | ValidationError | 2,000  |
    When I record "b" continuing "a" with ["short"]
    Then the context of "b" is [<half>, "short"]

  Scenario: Only a stored list of messages can be continued
    Given these named decisions:
      | name    | context              |
      | bare    |                      |
      | text    | "hello"              |
      | empty   | {}                   |
      | no_list | {"messages": "none"} |
      | deleted | ["one"]              |
      | removed | ["one"]              |
      | a       | ["one"]              |
    And I delete "deleted"
    And I remove the snapshot of "removed"
    Then each of these attempts is refused and changes nothing:
      | attempt                                                   | error                 | naming        |
      | record "b" continuing "bare" with [1]                     | ValidationError       | whole context |
      | record "b" continuing "text" with [1]                     | ValidationError       | whole context |
      | record "b" continuing "empty" with [1]                    | ValidationError       | whole context |
      | record "b" continuing "no_list" with []                   | ValidationError       | whole context |
      | record "b" continuing "removed" with [1]                  | ValidationError       | whole context |
      | record "b" continuing "text" with [1], with plan_id "new" | ValidationError       | whole context |
      | record "b" continuing "deleted" with [1]                  | DecisionNotFoundError |               |
      | record "b" continuing <an unused id> with [1]             | DecisionNotFoundError |               |
      | record "b" continuing "a" with "two"                      | ValidationError       | list          |
      | record "b" continuing "a" with [<NaN>]                    | ValidationError       | context       |

  Scenario: It stands for the whole context, and is refused as a part of one
    Given I record "a" with context {"messages": ["one"]}
    And "more" stands for "a" continued with ["two"]
    When I try to record "b" with context {"messages": <more>}
    Then it is refused with a ValidationError naming "whole context", and nothing changes

  Scenario: Deleting the middle of a chain leaves the rest, which exports and carries on
    Given I record "a" with context ["one"]
    And I record "b" continuing "a" with ["two"]
    And I record "c" continuing "b" with ["three"]
    And I record "d" continuing "c" with []
    When I delete the decisions "b, c"
    And I move the plan to a new store by export and import
    And I record "e" continuing "d" with ["four"]
    Then the context of "a" is ["one"]
    And the context of "e" is ["one", "two", "three", "four"]
    And the plan's history verifies

  Scenario: The async service takes the messages as they were at the call
    Then an awaited decision that continues ["one"] with [{"text": "two"}], emptied meanwhile, has the context ["one", {"text": "two"}]

  Scenario: A long conversation
    When I record 2000 steps that each continue the last with a message
    Then every 97th of those steps has all the messages up to its own
    And the plan's history verifies
