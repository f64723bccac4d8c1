Feature: Pruning many plans

  @persistent
  Scenario: Many plans go in few commits
    Given 1200 plans that have been idle for 40 days, and the busy plan "today"
    When a service on the host's Engine prunes what is older than 30 days
    Then 1200 plans were pruned, and progress was told of each batch once it was gone
    And the host's Engine saw between 1 and 60 commits
    And the plans left after pruning are "today"

  Scenario: A plan that wakes up during the pruning is spared
    Given 20 plans that have been idle for 40 days, and the busy plan "today"
    When a write to "idle-0007" commits after the pruning of what is older than 30 days has begun
    Then 19 plans were pruned, and progress was told of each batch once it was gone
    And the plans left after pruning are "idle-0007, today"
