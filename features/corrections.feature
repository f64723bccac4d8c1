Feature: Outcomes, impact and corrections

  Background:
    Given these named decisions:
      | name    | parent | depends on    | question      | decision_type      | context                 |
      | task    |        |               |               |                    |                         |
      | vendor  | task   |               | Which vendor? | resource_selection | {"catalogue": ["Acme"]} |
      | email   | task   |               |               |                    |                         |
      | quote   | vendor |               |               |                    |                         |
      | order   | task   | quote         |               |                    |                         |
      | receipt | email  | order, vendor |               |                    |                         |
      | survey  | email  |               |               |                    |                         |

  Scenario: An outcome is recorded once
    When I record an outcome for "quote" with success true and result {"price": 12.0}
    Then the call returns the decision "quote" as it now stands
    And "quote" has outcome.success true, outcome.result {"price": 12.0} and outcome.error null
    And the outcome of "quote" is dated no earlier than the decision
    And the next sequence number is 7
    When I try to record an outcome for "quote" with success false
    Then it is refused with a BusinessRuleViolation, and nothing changes

  Scenario: An outcome may be a failure, or unknown
    When I record an outcome for "order" with success false and error "timed out\u0000"
    And I record an outcome for "email" with success null
    Then "order" has outcome.success false and outcome.error "timed out\u0000"
    And "email" has outcome.success null
    When I try to record an outcome for "email" with success true
    Then it is refused with a BusinessRuleViolation, and nothing changes

  Scenario: Bad outcomes and corrections are refused
    Then each of these attempts is refused and changes nothing:
      | attempt                                                                       | error                 | naming        |
      | record an outcome for <an unused id> with success true                        | DecisionNotFoundError |               |
      | record an outcome for "quote" with success "no"                               | ValidationError       | success       |
      | record an outcome for "quote" with success true and result [<empty bytes>]    | ValidationError       | result[0]     |
      | record an outcome for "quote" with success false and error <a lone surrogate> | ValidationError       | error         |
      | correct <an unused id> to "Globex" because "why"                              | DecisionNotFoundError |               |
      | correct "vendor" to " " because "why"                                         | ValidationError       | chosen_option |
      | correct "vendor" to "Globex" because " "                                      | ValidationError       | reason        |
      | correct "vendor" to "Globex" because "why", with mode "rewrite"               | ValidationError       | append        |

  Scenario: Impact follows parents and dependencies, and the basis follows them back
    Then the impact of "vendor" lists "quote, order, receipt"
    And the impact of "survey" lists nothing
    And the basis of "receipt" lists "task, vendor, email, quote, order"

  Scenario: Impact leaves out superseded and deleted decisions but passes through them
    Given I record "invoice" with depends_on [<order>]
    When I supersede "quote" with "survey"
    And I delete "order"
    Then the impact of "vendor" lists "receipt, invoice"
    And the plan's links give "invoice" the dependencies "task, quote"

  Scenario: A correction takes the original's place and says who made it and why
    When I correct "vendor" to "Globex" because "Out of stock", with actor "ada"
    And I name the new decision "fix"
    And I keep the snapshot of "vendor" as "the original's snapshot"
    Then "fix" has:
      | field                | value              |
      | question             | Which vendor?      |
      | decision_type        | resource_selection |
      | parent_decision_id   | <task>             |
      | chosen_option        | Globex             |
      | correction_reason    | Out of stock       |
      | actor                | ada                |
      | is_correction        | true               |
      | corrects_decision_id | <vendor>           |
      | sequence_number      | 7                  |
    And the context of "fix" is {"catalogue": ["Acme"]}
    And the snapshot of "fix" is <the original's snapshot>
    And the snapshot of "vendor" is <the original's snapshot>

  Scenario: Reverting supersedes the original and its impact, and leaves history readable
    Given I keep the plan's head as "before the correction"
    When I correct "vendor" to "Globex" because "Out of stock"
    And I name the new decision "fix"
    Then the plan's active decisions are "task, email, survey, fix"
    And the plan's superseded decisions are "vendor, quote, order, receipt"
    And "vendor" has superseded_by <fix> and chosen_option "vendor"
    And "quote" has superseded_by <fix>
    And "order" has superseded_by <fix>
    And "receipt" has superseded_by <fix>
    And the context of "vendor" is {"catalogue": ["Acme"]}
    And the plan's history verifies against the head <before the correction>

  Scenario: Appending supersedes nothing
    When I correct "vendor" to "Globex" because "For the record", with mode "append"
    And I name the new decision "note"
    Then the call returns the decision "note" as it now stands
    And "note" has corrects_decision_id <vendor>
    And the plan's active decisions are "task, vendor, email, quote, order, receipt, survey, note"

  Scenario: A correction can be corrected, but the original cannot be corrected twice
    Given I correct "vendor" to "Globex" because "Out of stock"
    And I name the new decision "fix"
    When I correct "fix" to "Initech" because "Too dear"
    And I name the new decision "again"
    Then the plan's active decisions are "task, email, survey, again"
    And "vendor" has superseded_by <fix>
    And "fix" has superseded_by <again>
    And the context of "again" is {"catalogue": ["Acme"]}
    When I try to correct "vendor" to "Hooli" because "Late"
    Then it is refused with a BusinessRuleViolation, and nothing changes

  Scenario: A correction rests on what the original rested on
    When I correct "order" to "Half the order" because "Budget"
    And I name the new decision "fix"
    Then the impact of "vendor" lists "quote, fix"

  Scenario: A decision whose parent was deleted can be corrected, and the correction outlives the original
    Given I delete "task"
    When I correct "vendor" to "Globex" because "Out of stock"
    And I name the new decision "fix"
    And I delete "vendor"
    Then the path from "fix" to its root lists "fix"
    And the context of "fix" is {"catalogue": ["Acme"]}
    And the plan's history verifies

  Scenario: When several people correct one decision at once, one wins
    When at the same moment, 4 services correct "vendor" to "Globex" because "Out of stock"
    Then one call succeeds and the others get a BusinessRuleViolation
    When I name the new decision "fix"
    Then the number of decisions is 8
    And the plan's active decisions are "task, email, survey, fix"

  Scenario: When several workers report an outcome at once, one wins
    When at the same moment, 4 services record an outcome for "order" with success true
    Then one call succeeds and the others get a BusinessRuleViolation

  Scenario: When several workers expect the same number at once, one wins
    When at the same moment, 4 services record a decision with expected_sequence 7
    Then one call succeeds and the others get a SequenceConflictError

  Scenario: When one id is used in several plans at once, one wins
    When at the same moment, 4 services record a decision with decision_id <an unused id> and plan_id <a new UUID as text>
    Then one call succeeds and the others get a DuplicateDecisionError
    And the number of plans is 2
