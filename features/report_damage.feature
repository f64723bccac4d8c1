@sqlite
Feature: The report of a damaged plan never passes for a sound one

  Scenario Outline: The command writes the page of a plan with <damage>, says so, and fails
    Given the laptop order, with a failure and a correction
    And its store has <damage>
    When I type: cleveragents report order-17 -o page.html
    Then its exit status is 1
    And it warns that "plan 'order-17' FAILED verification", and page.html says "Verification failed"

    Examples:
      | damage                     |
      | an edited choice           |
      | an unreadable decision     |
      | an unreadable context      |
      | metadata of the wrong type |
      | a missing entry            |

  Scenario: The summary names a decision that the page had to leave out
    Given the laptop order, with a failure and a correction
    And its store has fields of the wrong type
    When I write its page
    Then one of the summary's problems says "is left out"
