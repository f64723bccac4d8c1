@memory @slow
Feature: A plan's page keeps the reader's place, in Chromium and in Firefox

  Scenario Outline: Back and Forward go through the decisions that were chosen, in <browser>
    Given <browser>
    And the laptop order, with a failure and a correction
    And its page is open
    Then the page and its address show these decisions:
      | after                  | decision |
      | click #row-3 a         | 5        |
      | Back                   | 0        |
      | Forward                | 5        |
      | click #row-2 .choice   | 2        |
      | click #row-4 .choice   | 4        |
      | click #row-4 .choice   | 4        |
      | Back                   | 2        |
      | Back                   | 5        |
      | Forward                | 2        |
      | press k k k j          | 3        |
      | Back                   | 2        |
      | Forward                | 3        |
      | click .chip.correction | 5        |
      | Back                   | 3        |
      | reload                 | 3        |

    Examples:
      | browser  |
      | Chromium |
      | Firefox  |

  Scenario Outline: After "Show more" the keys scroll the text, and Back finds it still open, in <browser>
    Given <browser>
    And a plan of two calls that each return 400 lines
    And its page is open
    When I click ".panel .more" on the page
    Then the key ArrowDown scrolls the decision
    And the key PageDown scrolls the decision
    And the selected decision is 0
    And ".panel" on the page reads "line 399"
    When I click "#row-1 .choice" on the page
    And I go back in the browser
    Then the decision is scrolled as it was
    And ".panel" on the page reads "line 399"

    Examples:
      | browser  |
      | Chromium |
      | Firefox  |

  Scenario Outline: A control that goes away hands the focus on, in <browser>
    Given <browser>
    And the laptop order, with a failure and a correction
    And its page is open
    Then the focus is in these parts of the page:
      | after                   | part     |
      | click #row-3 a          | #list    |
      | click #detail .notice a | #detail  |
      | click .chip.failed      | #filters |
      | click #clear            | #list    |
      | press Enter             | #detail  |

    Examples:
      | browser  |
      | Chromium |
      | Firefox  |

  Scenario Outline: Closing a branch over the selected decision selects the row that is left, in <browser>
    Given <browser>
    And the laptop order, with a failure and a correction
    And its page is open
    Then the page and its address show these decisions:
      | after                | decision |
      | click #row-4 .choice | 4        |
      | click #collapse      | 1        |
      | press j              | 2        |
      | click #expand        | 2        |
      | press k              | 4        |
      | click #row-1 .twist  | 1        |

    Examples:
      | browser  |
      | Chromium |
      | Firefox  |
