Feature: Reading, superseding and deleting decisions

  Background:
    Given these named decisions:
      | name  | parent | decision_type   |
      | root  |        |                 |
      | a     | root   | tool_invocation |
      | b     | root   |                 |
      | b1    | b      | tool_invocation |
      | a1    | a      |                 |
      | root2 |        |                 |
      | c     | root   |                 |
      | a11   | a1     |                 |

  Scenario: A plan is listed in sequence order, a page at a time
    Then the plan lists "root, a, b, b1, a1, root2, c, a11"
    And the plan's page with limit 2 lists "root, a"
    And the plan's page with after 0 and limit 2 lists "a, b"
    And the plan's page with after 5 and limit <10 to the power of 30> lists "c, a11"
    And the plan's page with after 7 lists nothing
    And the plan's page with after <10 to the power of 30> lists nothing
    And the decisions of type <the DecisionType TOOL_INVOCATION> are "a, b1"

  Scenario: A page is full even where decisions were deleted
    When I delete the decisions "a, b"
    Then the plan's page with after 0 and limit 2 lists "b1, a1"
    And the plan's page with after 1 and limit 1 lists "b1"

  Scenario: A basis shows its decisions as they stand now, also to a service that has read nothing
    When I record an outcome for "a" with success false and error "Out of stock"
    And I supersede "root" with "root2"
    Then a new service's basis of "b" has each decision as it stands now
    And a new service's basis of "a1" has each decision as it stands now
    When I record 10 decisions with rationale "Later"
    Then a new service's basis of "a1" has each decision as it stands now

  Scenario: Order follows the sequence, never the id
    When I record "late" with decision_id "01ARZ3NDEKTSV4RRFFQ69G5FAV" and parent_decision_id <root>
    Then the plan's page with after 6 lists "a11, late"
    And the plan's tree lists "root, root2, a, b, c, late, a1, b1, a11"

  Scenario: An unknown plan is empty
    Then the plan "nope" lists nothing
    And the tree of "nope" lists nothing
    And the superseded decisions of "nope" are none
    And the active decisions of "nope" are none
    And the decisions of type "response" in "nope" are none
    And the set of snapshots in "nope" is {}
    And the number of decisions in "nope" is 0
    And the next sequence number in "nope" is 0
    When I delete the plan "nope"
    Then the call returns 0
    When I have another service delete the plan "nope"
    Then the call returns 0
    And the list of plans is ["plan"]

  Scenario: Unknown ids and senseless arguments are refused
    Then each of these attempts is refused and changes nothing:
      | attempt                                          | error                 | naming                     |
      | ask for the decision <an unused id>              | DecisionNotFoundError | 01ARZ3NDEKTSV4RRFFQ69G5FAV |
      | ask for the decision <text that is no id>        | DecisionNotFoundError |                            |
      | ask for the decision <NUL and a lone surrogate>  | CleverAgentsError     |                            |
      | ask for the decision null                        | CleverAgentsError     |                            |
      | ask for the decision [<a>]                       | CleverAgentsError     |                            |
      | ask for the path from <an unused id> to its root | DecisionNotFoundError |                            |
      | ask for the impact of <an unused id>             | DecisionNotFoundError |                            |
      | ask for the context of <an unused id>            | DecisionNotFoundError |                            |
      | delete <an unused id>                            | DecisionNotFoundError |                            |
      | supersede <an unused id> with "a"                | DecisionNotFoundError |                            |
      | supersede "a" with <an unused id>                | DecisionNotFoundError |                            |
      | ask for the decisions of type "guess"            | ValidationError       | strategy_choice            |
      | ask for the plan null                            | ValidationError       | plan_id                    |
      | ask for the plan <a lone surrogate>              | ValidationError       | plan_id                    |
      | ask for the plan's page with limit -1            | ValidationError       | limit                      |
      | ask for the plan's page with after "a"           | ValidationError       | after                      |
      | ask for the list of plans with limit -1          | ValidationError       | limit                      |
      | ask for the list of plans with after 3           | ValidationError       | after                      |
      | delete the plan null                             | ValidationError       | plan_id                    |

  Scenario: The tree is breadth first from all roots, and a path runs up to its root
    Then the plan's tree lists "root, root2, a, b, c, a1, b1, a11"
    And the path from "a11" to its root lists "a11, a1, a, root"
    And the path from "root2" to its root lists "root2"

  Scenario: A deleted decision is gone with its snapshot
    When I delete "a"
    Then the call returns true
    And the number of decisions is 7
    And the next sequence number is 8
    And the snapshot of "a" is null
    And the decisions of type "tool_invocation" are "b1"
    And each of these attempts is refused and changes nothing:
      | attempt                  | error                 |
      | ask for the decision "a" | DecisionNotFoundError |
      | delete "a"               | DecisionNotFoundError |
    And the plan's history verifies

  Scenario: Tree, path and impact pass through the gap
    When I delete the decisions "a, a1"
    Then the plan's tree lists "root, root2, b, c, a11, b1"
    And the path from "a11" to its root lists "a11, root"
    And the impact of "root" lists "b, b1, c, a11"
    And the plan's links give "a11" the parent "root"

  Scenario: The children of a deleted root become roots
    When I delete "root"
    Then the plan's tree lists "a, b, root2, c, a1, b1, a11"
    And the path from "a1" to its root lists "a1, a"

  Scenario: A superseded decision stays readable and names its successor
    Given I keep the decision "b" as "b as it was"
    When I supersede "b" with "c"
    Then the call returns the decision "b" as it now stands
    When I supersede "a" with "c"
    Then the call returns the decision "a" as it now stands
    And "b" has is_superseded true and superseded_by <c>
    But the kept decision "b as it was" still has is_superseded false
    And the plan's superseded decisions are "a, b"
    And the plan's active decisions are "root, b1, a1, root2, c, a11"
    And the plan's tree lists "root, root2, a, b, c, a1, b1, a11"
    And the number of decisions is 8
    And the next sequence number is 8

  Scenario: Superseding again is harmless
    Given I supersede "a" with "b"
    And I keep the decision "a" as "a after the first time"
    And I keep the plan's head as "the head after the first time"
    When I supersede "a" with "b"
    Then the call returns <a after the first time>
    When I have another service supersede "a" with "b"
    Then the call returns <a after the first time>
    And the plan's head is <the head after the first time>

  Scenario: A decision has one successor, in its own plan, and never in a circle
    Given I record "elsewhere" with plan_id "other"
    When I have another service supersede "a" with "b"
    And I have another service supersede "b" with "c"
    Then each of these attempts is refused and changes nothing:
      | attempt                        | error                 |
      | supersede "c" with "c"         | BusinessRuleViolation |
      | supersede "c" with "elsewhere" | BusinessRuleViolation |
      | supersede "c" with "b"         | BusinessRuleViolation |
      | supersede "c" with "a"         | BusinessRuleViolation |
      | supersede "a" with "c"         | BusinessRuleViolation |

  Scenario: Deleting a successor does not revive what it replaced
    Given I supersede "a" with "c"
    When I delete "c"
    Then the plan's superseded decisions are "a"

  Scenario: Plans are paged in the same order on every back end
    When I record a decision in each of the plans ["é", "Z", "a", "a b", "ab"]
    Then the list of plans is ["Z", "a", "a b", "ab", "plan", "é"]
    And the list of plans with after "a" and limit 2 is ["a b", "ab"]
    And the list of plans with after "ab" and limit 1 is ["plan"]

  Scenario: A plan's summary gives its count and its first and last times
    When I record a decision in each of the plans ["a", "z"]
    Then the plan's summary counts 8 decisions
    And the plan's summary runs from the time of "root" to the time of "a11"
    When I delete "a"
    Then the plan's summary counts 7 decisions

  Scenario: Deleting a plan erases its decisions and no others
    Given I record "elsewhere" with plan_id "other"
    And I delete "c"
    And I supersede "a" with "b"
    And I ask for the plan's tree
    When I have another service delete the plan
    Then the call returns 7
    When I try to ask for the decision "a"
    Then it is refused with a DecisionNotFoundError, and nothing changes
    And the plan lists nothing
    And the plan "other" lists "elsewhere"
    And the list of plans is ["other"]

  Scenario: A plan that is deleted and written again to the same length is not confused with the old one
    Given I ask for the plan
    When I have another service delete the plan
    And I have another service record the decisions "n1, n2, n3, n4, n5, n6, n7, n8"
    And I record "last"
    Then the plan lists "n1, n2, n3, n4, n5, n6, n7, n8, last"
    And the plan's history verifies

  Scenario: An id is found by its ending
    When I record "late" with decision_id "01ARZ3NDEKTSV4RRFFQ69G5FAV"
    Then a lookup of ids that end in "RRFFQ69G5FAV" finds "late"
    And a lookup of ids that end in "%" finds nothing
    And a lookup of ids that end in "_" finds nothing
    When I delete "late"
    Then a lookup of ids that end in "RRFFQ69G5FAV" finds nothing
