@memory
Feature: In memory, an open transaction is its own thread's business

  Scenario Outline: No read in another thread sees an open transaction, with a cache of <bytes> bytes
    Given a service in memory with a cache of <bytes> bytes and two small plans
    When an open transaction records, corrects, deletes and replaces snapshots
    Then every way of reading shows the change inside that transaction
    And every way of reading shows another thread the plans as they were
    When that open transaction commits
    Then every way of reading shows another thread what the transaction saw

    Examples:
      | bytes    |
      | 0        |
      | 67108864 |

  Scenario: A read does no more work beside a large transaction than beside a small one
    Given a service in memory with a cache of 67108864 bytes and two small plans
    When another thread reads in every way beside an open transaction of 10 decisions, and again at 1000
    Then each way of reading made under twice as many function calls the second time
