Feature: Correcting a tool call
  A person corrects what a tool was asked, or what it returned. The correction claims nothing that did not happen.

  Background:
    Given I record the model's turn "order, email" with usage {"input_tokens": 90, "output_tokens": 7}:
      | tool  | arguments                    | id |
      | order | {"name": "Acme"}             | c1 |
      | email | {"to": "buyer7@example.com"} | c2 |
    And I record an outcome for "order" with success true and result {"order": "A-1"}
    And I record the model's answer "answer", which took from "2026-03-01T09:30:00Z" to "2026-03-01T09:30:02Z"

  Scenario: Corrected arguments make a new call that has not run
    When I correct the call "order" with arguments {"name": "Globex"} and reason "Out of stock"
    And I name the new decision "fixed"
    Then "fixed" has:
      | field                   | value                    |
      | chosen_option           | order(name="Globex")     |
      | alternatives_considered | ["order(name=\"Acme\")"] |
      | call.name               | order                    |
      | call.arguments          | {"name": "Globex"}       |
      | call.id                 | c1                       |
      | correction_reason       | Out of stock             |
      | outcome                 | null                     |
      | usage                   | null                     |
      | duration                | null                     |
    And "order" has call.arguments {"name": "Acme"} and usage.input_tokens 90
    And the plan's superseded decisions are "order, answer"
    And the plan's history verifies

  Scenario: A corrected result is the correction's outcome
    When I correct the call "order" with result {"order": "B-2"} and reason "Stale replica"
    And I name the new decision "fixed"
    Then the call returns the decision "fixed" as it now stands
    And "fixed" has outcome.success true, outcome.result {"order": "B-2"} and call.arguments {"name": "Acme"}
    And "fixed" has chosen_option "order(name=\"Acme\")", usage null and duration null
    And "order" has outcome.result {"order": "A-1"}
    And the plan's history verifies

  Scenario: A tool may have returned nothing
    When I correct the call "order" with result null and reason "No order was made"
    And I name the new decision "fixed"
    Then "fixed" has outcome.success true and outcome.result null

  Scenario: A correction can be corrected in another way
    Given I correct the call "order" with arguments {"name": "Globex"} and reason "Out of stock"
    And I name the new decision "first"
    When I correct the call "first" with result "B-2" and reason "Ordered by phone"
    And I name the new decision "second"
    Then "second" has call.arguments {"name": "Globex"} and outcome.result "B-2"
    When I correct the call "second" with arguments {} and reason "Let the shop choose"
    And I name the new decision "third"
    Then "third" has chosen_option "order()", call.arguments {} and outcome null

  Scenario: A correction in words is no call
    When I correct "order" to "Phone Globex instead" because "Their site is down"
    And I name the new decision "fixed"
    Then "fixed" has chosen_option "Phone Globex instead", call null and outcome null
    And "fixed" has metadata {"tool": "order", "call_id": "c1", "same_turn_as": <order>}

  Scenario: A corrected answer took no time
    When I correct "answer" to "Nothing was ordered" because "It was wrong"
    And I name the new decision "fixed"
    Then "fixed" has duration null and metadata {}

  Scenario: A correction that inherited all of the original's metadata claims none of it
    When I record "old" with:
      | field                | value                                                                           |
      | decision_type        | tool_invocation                                                                 |
      | corrects_decision_id | <order>                                                                         |
      | metadata             | {"tool": "order", "arguments": {"name": "Acme"}, "usage": {"input_tokens": 90}} |
    Then "old" has call null and usage null
    And the number of input tokens in the ATIF export is 90
    And the list of calls in the ATIF export is [["order", {"name": "Acme"}], ["email", {"to": "buyer7@example.com"}], ["old", {}]]

  Scenario: An export shows the corrected call and counts its tokens once
    When I correct the call "order" with arguments {"name": "Globex"} and reason "Out of stock"
    Then the number of input tokens in the ATIF export is 90
    And the list of calls in the ATIF export is [["order", {"name": "Acme"}], ["email", {"to": "buyer7@example.com"}], ["order", {"name": "Globex"}]]

  Scenario: A conversation that resumes waits for the corrected call and the one beside it
    Given I record the model's turn "quote, stock":
      | tool  | arguments | id |
      | quote | {}        | c3 |
      | stock | {}        | c4 |
    When I correct the call "quote" with arguments {"name": "Globex"} and reason "Out of stock"
    And I name the new decision "fixed"
    Then a resumed conversation's waiting calls are "fixed, stock"

  Scenario: New arguments and results are redacted
    Given a service that hides every digit
    And I record the model's turn "pay, notify":
      | tool   | arguments | id |
      | pay    | {}        | x  |
      | notify | {}        | y  |
    When I correct the call "pay" with arguments {"card": "4111"} and reason "Card 2"
    And I name the new decision "first"
    And I correct the call "notify" with result {"sent": "at 9"} and reason "It went out"
    And I name the new decision "second"
    Then "first" has chosen_option "pay(card=\"####\")", call.arguments {"card": "####"} and correction_reason "Card #"
    And "second" has outcome.result {"sent": "at #"}

  Scenario: The async service corrects in the same way
    When I correct the call "order" through the async service with result "B-2" and reason "Stale replica"
    And I name the new decision "fixed"
    Then "fixed" has outcome.result "B-2" and corrects_decision_id <order>

  Scenario: A step gives its corrected result without running
    Given I run an irreversible step "pay" whose function returns {"receipt": 1}
    When I correct the call "pay" with result {"receipt": 2} and reason "Paid by hand"
    And I run an irreversible step "pay" whose function returns {"receipt": 3}
    Then the step was reused, with the value {"receipt": 2}

  Scenario: A correction needs one answer that fits the decision, and a reason
    Given I run an irreversible step "pay" whose function returns 1
    Then each of these attempts is refused and changes nothing:
      | attempt                                                                  | error           | naming          |
      | correct the call "order" with reason "Why"                               | ValidationError | exactly one     |
      | correct the call "order" with arguments {}, result null and reason "Why" | ValidationError | exactly one     |
      | correct "order" to "Globex" because "Why", with result 1                 | ValidationError | exactly one     |
      | correct the call "order" with arguments {}                               | ValidationError | reason          |
      | correct the call "order" with result 1 and reason " "                    | ValidationError | reason          |
      | correct the call "order" with arguments {"a": <NaN>} and reason "Why"    | ValidationError | arguments["a"]  |
      | correct the call "order" with result [<bytes>] and reason "Why"          | ValidationError | result[0]       |
      | correct the call "answer" with result 1 and reason "Why"                 | ValidationError | not a tool call |
      | correct the call "answer" with arguments {} and reason "Why"             | ValidationError | not a tool call |
      | correct the call "pay" with arguments {} and reason "Why"                | ValidationError | is a step       |
