@slow
Feature: Very large plans
  Depth does not exhaust the stack, and a small call does not load the plan.
  Work that grew with the square of the largest sizes would never finish.

  Scenario Outline: A chain <size> deep
    Given a chain of <size> decisions, each under the one before
    When I close the service and open a new one
    Then reading one decision, a page and the counts, and appending one, takes under <memory> KB
    And the path from its last decision, its tree and the impact of its root hold the whole chain in order

    @memory
    Examples:
      | size  | memory |
      | 12000 | 240    |

    @sqlite
    Examples: More decisions than SQLite allows parameters in a statement by default
      | size  | memory |
      | 33000 | 660    |

    @postgres
    Examples: More than PostgreSQL allows
      | size  | memory |
      | 66000 | 1024   |

    @soak
    Examples: Deeper
      | size   | memory |
      | 100000 | 2048   |

  Scenario Outline: A parent with <size> children
    Given a root with <size> decisions under it
    When I close the service and open a new one
    Then its tree and the impact of its root hold all the children in order

    Examples:
      | size  |
      | 12000 |

    @soak
    Examples: More
      | size   |
      | 100000 |

  Rule: Going through a plan takes memory for its links, and not for its decisions

    @sqlite
    Scenario: Drawing it
      Given a chain of 2000 decisions with a rationale of 20 KB each
      Then each of these commands takes under 25 MB:
        | command                    |
        | tree plan                  |
        | tree plan --format mermaid |

    @sqlite
    Scenario: Walking one that is larger than the cache
      Given a service whose settings are cache_bytes 1000000
      And I record "a"
      And a chain of 2000 decisions with a rationale of 20 KB each
      And I record "b" with parent_decision_id <a>
      Then the impact of "a", the basis of "b" and the plan's links each take under 5 MB

    @sqlite
    Scenario: Beginning a new run
      Given a plan of 12000 steps
      Then a new run of one more step takes under 12 MB

  Rule: Going through a plan reads each entry a few times at most

    @postgres @one_server
    Scenario: A plan that the server's statistics have never seen
      Given the server last analysed one plan of 6000 entries among 120 of 50
      And a root with 5000 decisions under it
      Then the server reads under 6 rows for each decision to iterate over, draw, verify or export the plan

  Rule: The answers are those of a plan that is held whole

    @memory @sqlite
    Scenario: A tangled plan that is larger than the cache
      Given a service whose settings are cache_bytes 100000
      And a tangled plan of 2200 decisions, of which some are superseded or deleted
      Then impacts and bases all along it are those of the plain model
      And its tree is drawn as a plain recursion would draw it

    @persistent
    Scenario: Steps inside steps
      Given a tangled plan of 2200 decisions, of which some are superseded, deleted or inside another
      Then impacts, bases and links are the same with a cache that holds it and with none
      And the tree in JSON is what get_tree gives

    @memory
    Scenario: A run of more steps than are kept at hand
      When a run of 1100 steps is repeated after a correction of its first step
      Then only the step that was passed the first one runs again

  Rule: A tree is drawn as the plan stood when its links were read

    Background:
      Given a root with 300 decisions under it
      And I have read the first line of its tree

    Scenario: What is recorded meanwhile does not show
      When its last decision is superseded by a new one and fails
      Then the rest of the tree is as it was

    Scenario: What is deleted meanwhile is not shown
      When its last decision is deleted
      Then the rest of the tree is as it was, but ends in "└─ #300 (deleted just now)"

    Scenario: The plan is deleted and begun again
      When the plan is deleted, and another recorded under its name
      Then reading on is refused, since the plan "was deleted or restored while it was being read"
