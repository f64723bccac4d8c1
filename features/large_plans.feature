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
