Feature: A plan of any size can be read in bounded memory

  Scenario: Iterating gives what listing gives
    Given a plan of 300 decisions in which some are deleted, superseded or have an outcome
    Then iterating over the plan gives its listing, on the plain and the async service
    And iterating without results gives its listing, with each result left out

  Scenario: An unknown plan has nothing to iterate over
    Then iterating over the plan gives its listing, on the plain and the async service

  @persistent
  Scenario: Many decisions
    Given I add 8000 small decisions to the plan
    Then iterating over all 8000 decisions takes under 5 MB

  @persistent
  Scenario Outline: A run of large <part> after many small decisions
    Given I add 1100 small decisions to the plan
    And I add 80 decisions with different <part> of 500 KB
    Then iterating over all 1180 decisions takes under 30 MB

    Examples:
      | part       |
      | results    |
      | rationales |
