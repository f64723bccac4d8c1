Feature: What a read returns is the caller's own
  A function such as heapq.heappop changes even a read-only list. No other read may notice.

  Scenario Outline: A change forced on every returned list and dict reaches no other read
    Given a plan whose lists and dicts hold <count> items each
    When I force a change on every list and dict that each of these calls returns:
      | call                   |
      | record_decision        |
      | record_outcome         |
      | get_decision           |
      | list_decisions         |
      | list_active            |
      | list_by_type           |
      | get_tree               |
      | get_impact             |
      | get_basis              |
      | get_path_to_root       |
      | search_decisions       |
      | get_snapshot           |
      | get_snapshots_for_plan |
    Then the plan reads as it was recorded, and so do the decisions that I had read before
    And a new decision with no optional field has only empty lists and dicts

    Examples: Empty, small and large values are each given out in their own way
      | count |
      | 0     |
      | 3     |
      | 200   |

  @memory
  Scenario: A loop over a large result does not copy it at each turn
    Given a plan whose lists and dicts hold 200 items each
    Then a listed decision gives the same result and metadata objects each time that it is asked

  @memory
  Scenario: Listing a plan again builds no decision anew
    Given a plan whose lists and dicts hold 3 items each
    Then two listings of the plan hold the very same decisions
