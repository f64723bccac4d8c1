Feature: Finding and counting across plans
  Each answer is checked twice: as derived from the journal, and again once a query has stored the facts.

  Background:
    Given these turns happened:
      | plan  | at               | model | seconds | tokens | calls                                |
      | early | 2020-03-01 09:00 | small | 1       | 100    | look: worked in 2, pay: failed in 10 |
      | early | 2020-03-02 09:00 | large | 3       | 200    | pay: worked in 20                    |
      | late  | 2020-03-02 09:00 | small | 5       | 400    | look: unknown in 4, pay: rejected    |
    And I label the plan "early" with {"user": "ada", "urgent": ""}
    And I label the plan "late" with {"user": "bob", "urgent": "no"}

  Scenario: One decision must meet all the filters, and pages of any size give the same order
    Then these are found:
      | filters                                 | decisions                                 | plans       |
      | decision_type "tool_invocation"         | late 2, late 1, early 3, early 2, early 1 | late, early |
      | tool "look"                             | late 1, early 1                           | late, early |
      | model "small" and tool "pay"            | late 2, early 2                           | late, early |
      | model "large" and tool "look"           |                                           |             |
      | actor "user"                            | late 0, early 0                           | late, early |
      | failed true                             | early 2                                   | early       |
      | failed false                            | early 3, early 1                          | early       |
      | labels {"urgent": ""} and tool "pay"    | early 3, early 2                          | early       |
      | labels {"urgent": "", "user": "bob"}    |                                           |             |
      | plan_id "late"                          | late 2, late 1, late 0                    | late        |
      | since "2020-03-02 09:00" and tool "pay" | late 2, early 3                           | late, early |
      | until "2020-03-02 09:00"                | early 2, early 1, early 0                 | early       |

  Scenario: A turn's tokens count once, and a tool's time is not the model's
    Then the stats are:
      | by         | key        | plans | decisions | failures | unknown_outcomes | input_tokens | median | p95  |
      | tool       | pay        | 2     | 3         | 1        | 0                | 200          | 15     | 19.5 |
      | tool       | look       | 2     | 2         | 0        | 1                | 500          | 3      | 3.9  |
      | model      | small      | 2     | 4         | 1        | 1                | 500          | 3      | 4.8  |
      | model      | large      | 1     | 1         | 0        | 0                | 200          | 3      | 3    |
      | day        | 2020-03-01 | 1     | 3         | 1        | 0                | 100          | 1      | 1    |
      | day        | 2020-03-02 | 2     | 4         | 0        | 1                | 600          | 4      | 4.9  |
      | label:user | ada        | 1     | 4         | 1        | 0                | 300          | 2      | 2.9  |
      | label:user | bob        | 1     | 3         | 0        | 1                | 400          | 5      | 5    |
    And the summaries are:
      | plan_id | task     | started          | ended               | failures | unknown_outcomes | tokens by model      |
      | early   | Do early | 2020-03-01 09:00 | 2020-03-02 09:00:20 | 1        | 0                | large 200, small 100 |
      | late    | Do late  | 2020-03-02 09:00 | 2020-03-02 09:00:05 | 0        | 1                | small 400            |

  Scenario: A correction adds no call, and a deleted decision takes its figures with it
    Given a query has stored the facts
    When I correct the result of "early 2"
    And I delete "late 1"
    Then the stats are:
      | by    | key   | plans | decisions | failures | unknown_outcomes | input_tokens | median | p95  |
      | tool  | pay   | 2     | 3         | 1        | 0                | 200          | 15     | 19.5 |
      | tool  | look  | 1     | 1         | 0        | 0                | 100          | 2      | 2    |
      | model | small | 1     | 2         | 1        | 0                | 100          | 1      | 1    |
      | model | large | 1     | 1         | 0        | 0                | 200          | 3      | 3    |
    And these are found:
      | filters                                      | decisions | plans |
      | since "2021-01-01 00:00" and plan_id "early" | early 4   | early |

  Scenario: A block finds its own changes to what was stored
    Given these turns happened:
      | plan | at               | model | seconds | tokens | calls        |
      | open | 2020-03-03 09:00 | small | 1       | 1      | pay: waiting |
    And a query has stored the facts
    When I enter a transaction block
    And the call "open 1" fails
    Then these are found:
      | filters     | decisions       | plans       |
      | failed true | open 1, early 2 | open, early |
    And the stats are:
      | by   | key  | plans | decisions | failures | unknown_outcomes | input_tokens | median | p95  |
      | tool | pay  | 3     | 4         | 2        | 0                | 201          | 15     | 19.5 |
      | tool | look | 2     | 2         | 0        | 1                | 500          | 3      | 3.9  |
    When the transaction block ends

  Scenario: A page of plans reads no other plan's entries, and what it worked out is kept
    When I record 40 decisions with plan_id "big"
    And I record 40 decisions with plan_id "other"
    Then listing the first plan works out the facts of "big"
    And listing the first plan works out the facts of "none"
    And these are found:
      | filters     | decisions | plans |
      | failed true | early 2   | early |

  Scenario: The newest runs are listed without waiting for a long backlog of older ones
    Given 60 runs of 100 decisions each happened on the days of 2019, in no order
    And 70 runs of 1 decisions each happened on the days of 2021, in no order
    When I delete the first decision of the oldest of them, and record another
    Then the newest 5 plans come without the facts of the long runs, and are the first 5 of all

  Scenario: A label finds what its plan does after a query, and what it did before the label was given
    Given a query has stored the facts
    When I record "more" with plan_id "early"
    And I label the plan "late" with {"tier": "gold"}
    Then these are found:
      | filters                                             | decisions              | plans |
      | labels {"user": "ada"} and since "2021-01-01 00:00" | early 4                | early |
      | labels {"tier": "gold"}                             | late 2, late 1, late 0 | late  |

  Scenario: In an imported run, a decision without a time takes its neighbour's
    When I import the chat "old", whose messages have these times:
      | role      | at               |
      | user      |                  |
      | assistant | 2019-05-01 10:00 |
      | user      |                  |
      | assistant |                  |
    And I record "today" with plan_id "old"
    Then these are found:
      | filters                                               | decisions           | plans |
      | since "2019-05-01 10:00" and until "2019-05-01 10:01" | old 2, old 1, old 0 | old   |
      | since "2021-01-01 00:00"                              | old 3               | old   |

  @persistent
  Scenario Outline: A sum or a filter never passes over a damaged <what>
    When the stored <what> of "early 2" is damaged
    Then adding up by tool, and finding the calls of "pay", both fail and name "early 2"
    But the plans are listed, and "early" has 1 damaged decision
    And these are found:
      | filters                                 | decisions       | plans       |
      | plan_id "late" and tool "pay"           | late 2          | late        |
      | since "2020-03-02 09:00" and tool "pay" | late 2, early 3 | late, early |

    Examples:
      | what     |
      | decision |
      | outcome  |

  @memory
  Scenario Outline: A filter that cannot be used is refused: <filters>
    When I try to find decisions with <filters>
    Then it is refused with a ValidationError naming "<naming>", and nothing changes

    Examples:
      | filters           | naming            |
      | tools "pay"       | is not a filter   |
      | failed "yes"      | failed            |
      | since 5           | since             |
      | labels ["urgent"] | labels must map   |
      | containing " "    | must not be blank |

  @persistent
  Scenario: The SQL view has each turn's tool, model, tokens and times
    Then the view adds up to:
      | tool | models | input_tokens | model_seconds | tool_seconds |
      | look | 2      | 500          | 6             | 6            |
      | pay  | 1      | 200          | 3             | 30           |
