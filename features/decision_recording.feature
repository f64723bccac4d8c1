Feature: Recording decisions
  An agent records what it chose and why, and reads exactly that back.

  Rule: What is recorded comes back

    Scenario: Four values are enough
      When I record "a" from just these values, in this order:
        | field         | value           |
        | plan_id       | order-17        |
        | decision_type | strategy_choice |
        | question      | Which vendor?   |
        | chosen_option | Acme            |
      Then the call returns the decision "a" as it now stands
      And "a" has:
        | field                   | value         |
        | plan_id                 | order-17      |
        | question                | Which vendor? |
        | chosen_option           | Acme          |
        | sequence_number         | 0             |
        | rationale               | ""            |
        | metadata                | {}            |
        | alternatives_considered | []            |
        | artifacts_produced      | []            |
        | depends_on              | []            |
        | is_correction           | false         |
        | is_superseded           | false         |
        | parent_decision_id      | null          |
        | confidence_score        | null          |
        | outcome                 | null          |
        | superseded_by           | null          |
      And the type of "a" is the DecisionType member STRATEGY_CHOICE
      And "a" is dated at the moment of the call, in UTC
      And the id of "a" is 26 characters out of "0123456789ABCDEFGHJKMNPQRSTVWXYZ"

    Scenario: The fourteen positional fields keep their order
      Given I record the decisions "a, b"
      And "snapshot" stands for a snapshot with hot_context_hash "h"
      And "quote" stands for an artifact with artifact_path "q.pdf"
      When I record "c" from just these values, in this order:
        | field                   | value               |
        | plan_id                 | plan                |
        | decision_type           | response            |
        | question                | Which vendor?       |
        | chosen_option           | Acme                |
        | parent_decision_id      | <a>                 |
        | alternatives_considered | ["Globex", "Hooli"] |
        | confidence_score        | 0.25                |
        | rationale               | The cheapest        |
        | actor_reasoning         | I compared prices   |
        | context_snapshot        | <snapshot>          |
        | artifacts_produced      | [<quote>]           |
        | is_correction           | true                |
        | corrects_decision_id    | <b>                 |
        | correction_reason       | Out of stock        |
      Then "c" has each of those values in the field beside it

    Scenario: Actor, dependencies and metadata are kept
      Given I record the decisions "a, b"
      When I record "c" with:
        | field      | value                            |
        | actor      | planner                          |
        | depends_on | [<b>, <a>]                       |
        | metadata   | {"z": 1, "a": [1.0, true, null]} |
      Then "c" has each of those values in the field beside it

    Scenario: An artifact is a file unless it says otherwise
      Given "quote" stands for an artifact made from just "q.pdf"
      And "bucket" stands for an artifact made from "s3://b", "bucket" and "sha256:0", in this order
      When I record "a" with artifacts_produced [<quote>, <bucket>]
      Then the artifacts of "a" are:
        | artifact_path | artifact_type | content_hash |
        | q.pdf         | file          | null         |
        | s3://b        | bucket        | sha256:0     |

    Scenario: Text is kept exactly, with its spaces, NUL, control characters and scripts
      Given "text" stands for " \u0000\u001b[0m\r\n\t'\"\\%s é e\u0301 中文 עברית 🙂\ufeff\u2028\uffff "
      When I record "a" with:
        | field           | value  |
        | question        | <text> |
        | chosen_option   | <text> |
        | rationale       | <text> |
        | actor           | <text> |
        | actor_reasoning | <text> |
      And I record "b" with:
        | field                   | value            |
        | alternatives_considered | [<text>, <text>] |
        | metadata                | {<text>: <text>} |
        | corrects_decision_id    | <a>              |
        | correction_reason       | <text>           |
      Then "a" has each of those values in the field beside it
      And "b" has each of those values in the field beside it
      And the plan's history verifies

    Scenario: Empty text and zero are not mistaken for nothing
      When I record "a" with actor_reasoning "" and confidence_score 0
      Then "a" has actor_reasoning "" and confidence_score 0.0

    Scenario: A confidence comes back as a float, to the last digit
      When I record "a" with confidence_score 1
      And I record "b" with confidence_score 0.30000000000000004
      Then "a" has confidence_score 1.0
      And "b" has confidence_score 0.30000000000000004

    Scenario: There are twelve types, named in any letter case
      When I record each of these types as a DecisionType, and in lower, upper and title case:
        | type                   |
        | prompt_definition      |
        | invariant_enforced     |
        | strategy_choice        |
        | implementation_choice  |
        | resource_selection     |
        | subplan_spawn          |
        | subplan_parallel_spawn |
        | tool_invocation        |
        | error_recovery         |
        | validation_response    |
        | user_intervention      |
        | response               |
      Then DecisionType has just those members, in that order
      And asking for each of those types in upper case lists 4 decisions
      When I try to record a decision with decision_type "guess"
      Then it is refused with a ValidationError naming "decision_type", and nothing changes
      And the error names each of those types

    Scenario: Any non-blank string names a plan, and near misses are different plans
      Given "255 emoji" stands for "🙂" repeated 255 times
      When I record a decision in each of these plans:
        | plan                                 |
        | 01ARZ3NDEKTSV4RRFFQ69G5FAV           |
        | 9f1c2b4e-7a3d-4c58-b6e0-2d8f5a917c43 |
        | "a"                                  |
        | "A"                                  |
        | "a "                                 |
        | "a%"                                 |
        | "a_"                                 |
        | "a\u0000"                            |
        | "a\u0000b"                           |
        | "a\\0"                               |
        | "'; --"                              |
        | "é"                                  |
        | "e\u0301"                            |
        | <255 emoji>                          |
      Then each of those plans lists only its own decision
      And the store lists those plans and no others

  Rule: A plan numbers its decisions

    Scenario: Sequence numbers start at 0 in each plan and rise by one
      When I record a decision in each of the plans ["a", "a", "b", "a", "b"]
      Then their sequence numbers are [0, 1, 0, 2, 1]

    Scenario: A deleted decision's number is not used again, even after a restart
      Given I record the decisions "a, b, c"
      When I delete the decisions "c, b, a"
      And I close the service and open a new one
      And I record "d"
      Then "d" has sequence_number 3

    Scenario: Asking for the next number reserves nothing
      Given I record the decisions "a, b"
      When I ask for the next sequence number
      Then the call returns 2
      And the next sequence number is 2
      And the number of decisions is 2
      When I record "c" with expected_sequence 2
      Then "c" has sequence_number 2

    Scenario: Only a wrong expected sequence is a conflict
      Given I record "a" with expected_sequence 0
      When I have another service record a decision
      Then each of these attempts is refused and changes nothing:
        | attempt                                                      | error                 | naming |
        | record a decision with expected_sequence 1                   | SequenceConflictError | 2      |
        | record a decision with expected_sequence 0                   | SequenceConflictError | 2      |
        | record a decision with expected_sequence 3                   | SequenceConflictError | 2      |
        | record a decision with plan_id "new" and expected_sequence 1 | SequenceConflictError | 0      |
      When I have another service record a decision
      And I record "b" with expected_sequence 3
      Then "b" has sequence_number 3

  Rule: An id is used once

    Scenario: Giving an id makes a retry safe
      Given I record "a" with decision_id "01ARZ3NDEKTSV4RRFFQ69G5FAV"
      And "new messages" stands for ["new", "new", "new", "new", "new", "new", "new", "new", "new"]
      When I close the service and open a new one
      Then "a" has decision_id "01ARZ3NDEKTSV4RRFFQ69G5FAV"
      And each of these attempts is refused and changes nothing:
        | attempt                                                           | error                  |
        | record "a" with decision_id <a>                                   | DuplicateDecisionError |
        | record a decision with decision_id <a> and plan_id "other"        | DuplicateDecisionError |
        | record a decision with decision_id <a> and context <new messages> | DuplicateDecisionError |

    Scenario: A late retry does not bring back a deleted decision
      Given I record "a" with decision_id <an unused id>
      And I delete "a"
      When I try to record "a" with decision_id <a>
      Then it is refused with a DuplicateDecisionError, and nothing changes

  Rule: Fields and links are checked

    Scenario: A target alone makes a correction, and supersedes nothing
      Given I record "a"
      When I record "b" with corrects_decision_id <a>
      And I record "c" with corrects_decision_id <a> and is_correction true
      Then "b" has is_correction true
      And the plan's active decisions are "a, b, c"

    Scenario: Bad fields are refused by name and use no sequence number
      Given I record "a"
      Then a decision with any of these values is refused and changes nothing:
        | field                   | value                          | error           | naming                  |
        | question                | ""                             | ValidationError | question                |
        | question                | " \t\n\u3000"                  | ValidationError | question                |
        | question                | null                           | ValidationError | question                |
        | question                | <bytes>                        | ValidationError | question                |
        | question                | <a lone surrogate>             | ValidationError | question                |
        | chosen_option           | " "                            | ValidationError | chosen_option           |
        | chosen_option           | 7                              | ValidationError | chosen_option           |
        | plan_id                 | " "                            | ValidationError | plan_id                 |
        | plan_id                 | null                           | ValidationError | plan_id                 |
        | plan_id                 | ["a"]                          | ValidationError | plan_id                 |
        | plan_id                 | <a lone low surrogate>         | ValidationError | plan_id                 |
        | decision_type           | null                           | ValidationError | decision_type           |
        | decision_type           | []                             | ValidationError | decision_type           |
        | confidence_score        | -0.01                          | ValidationError | confidence_score        |
        | confidence_score        | 1.01                           | ValidationError | confidence_score        |
        | confidence_score        | <NaN>                          | ValidationError | confidence_score        |
        | confidence_score        | <10 to the power of 400>       | ValidationError | confidence_score        |
        | confidence_score        | "high"                         | ValidationError | confidence_score        |
        | is_correction           | true                           | ValidationError | corrects_decision_id    |
        | alternatives_considered | "Globex"                       | ValidationError | alternatives_considered |
        | alternatives_considered | [1]                            | ValidationError | alternatives_considered |
        | alternatives_considered | [<a lone surrogate>]           | ValidationError | alternatives_considered |
        | rationale               | 3                              | ValidationError | rationale               |
        | actor                   | 3                              | ValidationError | actor                   |
        | actor_reasoning         | ["step"]                       | ValidationError | actor_reasoning         |
        | artifacts_produced      | [3]                            | ValidationError | artifacts_produced      |
        | context_snapshot        | "sha256:0"                     | ValidationError | context_snapshot        |
        | metadata                | ["tag"]                        | ValidationError | metadata                |
        | metadata                | {"cost": <infinity>}           | ValidationError | cost                    |
        | depends_on              | <a>                            | ValidationError | depends_on              |
        | depends_on              | [null]                         | ValidationError | depends_on              |
        | parent_decision_id      | 3                              | ValidationError | parent_decision_id      |
        | decision_id             | "order-17"                     | ValidationError | decision_id             |
        | decision_id             | ""                             | ValidationError | decision_id             |
        | decision_id             | "UUUUUUUUUUUUUUUUUUUUUUUUUU"   | ValidationError | decision_id             |
        | decision_id             | "01ARZ3NDEKTSV4RRFFQ69G5FAV\n" | ValidationError | decision_id             |
        | expected_sequence       | "1"                            | ValidationError | expected_sequence       |
      And the next sequence number is 1

    Scenario: Links must lead to decisions that exist in the same plan
      Given I record the decisions "a, gone"
      And I record "elsewhere" with plan_id "other"
      When I delete "gone"
      Then a decision with any of these values is refused and changes nothing:
        | field                | value                 | error                 |
        | parent_decision_id   | <an unused id>        | DecisionNotFoundError |
        | parent_decision_id   | <gone>                | DecisionNotFoundError |
        | depends_on           | [<a>, <an unused id>] | DecisionNotFoundError |
        | depends_on           | [<gone>]              | DecisionNotFoundError |
        | corrects_decision_id | <an unused id>        | DecisionNotFoundError |
        | parent_decision_id   | <elsewhere>           | ValidationError       |
        | depends_on           | [<a>, <elsewhere>]    | ValidationError       |
        | corrects_decision_id | <elsewhere>           | ValidationError       |
      When I try to record a decision with plan_id "new" and parent_decision_id <a>
      Then it is refused with a ValidationError, and nothing changes

    Scenario: A decision cannot be its own parent
      Given I record "a"
      And "own id" stands for <an unused id>
      When I try to record a decision with decision_id <own id> and parent_decision_id <own id>
      Then it is refused with a DecisionNotFoundError, and nothing changes

    Scenario: A link may lead to what another service has just recorded, but not to what it has deleted
      Given I record "a"
      When I have another service record "theirs"
      And I record "b" with parent_decision_id <theirs>
      And I have another service delete "a"
      And I try to record a decision with parent_decision_id <a>
      Then it is refused with a DecisionNotFoundError, and nothing changes
      And "b" has parent_decision_id <theirs>

  Rule: A decision is a value, which nobody can change

    Scenario: Changing an argument afterwards changes nothing
      Given "options" stands for ["x"]
      And "tags" stands for ["t"]
      And "message" stands for {"role": "user"}
      And I record "a" with alternatives_considered <options>, metadata {"tags": <tags>} and context [<message>]
      When I empty my own "options, tags, message"
      Then "a" has alternatives_considered ["x"] and metadata {"tags": ["t"]}
      And the context of "a" is [{"role": "user"}]

    Scenario: Changing a returned value changes nothing
      Given I record "a" with alternatives_considered ["x"], metadata {"tags": ["t"]} and context [{"role": "user"}]
      And I record an outcome for "a" with success true and result {"rows": [1]}
      And I keep a deep copy of "a" as "original"
      When I read "a" and try each of these changes on what I get:
        | change                           |
        | append to its alternatives       |
        | extend its dependencies in place |
        | insert into its artifacts        |
        | pop a tag from its metadata      |
        | merge a key into its metadata    |
        | set a default in its metadata    |
        | clear the rows of its result     |
      And I empty the list that I get for each of these:
        | request                                    |
        | the plan                                   |
        | the plan's tree                            |
        | the plan's active decisions                |
        | a lookup by the hash of [{"role": "user"}] |
      And I read the context of "a" and empty its first message
      Then the decision "a" is <original>
      And the plan lists "a"
      And the plan's tree lists "a"
      And the plan's active decisions are "a"
      And the context of "a" is [{"role": "user"}]
      And a lookup by the hash of [{"role": "user"}] finds "a"

    Scenario: A field cannot be assigned to
      Given I record "a"
      When I try to assign "Other?" to the question of "a"
      Then it is refused with a ValueError naming "frozen", and nothing changes

    Scenario: A decision is an ordinary Pydantic model
      Given "file" stands for an artifact with artifact_path "f"
      And I record "a" with alternatives_considered ["x"], metadata {"n": [1]} and artifacts_produced [<file>]
      When I record an outcome for "a" with success true and result {"rows": [1]}
      Then "a" comes back equal from a round trip through JSON
      And "a" comes back equal from a round trip through a dict
      And "a" comes back equal from a round trip through pickle
      And a copy of "a" can be given rationale "new"
      And "a" has rationale ""

    Scenario: The fields of one decision can be passed on to the next
      Given I record "a" with alternatives_considered ["x"] and metadata {"n": [1]}
      And I keep the field alternatives_considered of "a" as "its options"
      And I keep the field metadata of "a" as "its metadata"
      When I record "b" with alternatives_considered <its options>, metadata <its metadata> and context <its metadata>
      Then "b" has alternatives_considered ["x"] and metadata {"n": [1]}
      And the context of "b" is {"n": [1]}
