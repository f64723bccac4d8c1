Feature: The record of a plain loop says which tools ran, how often, and on whose word
  The clerk is a loop whose model asks for refunds with the ids "a" and "b". Each row of its work is done by the
  Conversation that it names, so a new name is a restart or a web server's next request.

  Background:
    Given a clerk whose model asks to refund 50 and 60

  Scenario: A refund that ran before a crash and again after it is two decisions, with one approval
    When the clerk works
      | conversation | does    | call | with  |
      | second       | approve | a    | maria |
      | second       | start   | a    |       |
      | third        | approve | a    | maria |
      | third        | start   | a    |       |
      | fourth       | approve | a    | maria |
      | fourth       | start   | a    |       |
      | fourth       | result  | a    | paid  |
      | fifth        | start   | b    |       |
      | fifth        | turn    |      |       |
    Then the clerk's record is
      | choice         | actor | outcome | link         | rests on | notes   |
      | refund(sum=50) | clerk |         |              |          |         |
      | refund(sum=60) | clerk | told b  |              |          | started |
      | approved       | maria |         |              |          |         |
      | refund(sum=50) | clerk |         | runs_again 1 | 1 3      |         |
      | refund(sum=50) | clerk | paid    | runs_again 4 | 3 4      | timed   |
      | Done.          | clerk |         |              | 1 2 4 5  |         |

  Scenario: A tool that is tried again after its result gets a further decision
    When the clerk works
      | conversation | does   | call | with |
      | first        | start  | a    |      |
      | first        | result | a    | busy |
      | second       | start  | a    |      |
      | second       | result | a    | paid |
    Then the clerk's record is
      | choice         | outcome | link         |
      | refund(sum=50) | busy    |              |
      | refund(sum=60) |         |              |
      | refund(sum=50) | paid    | runs_again 1 |

  Scenario: A server's next request is no crash, and two people's approvals are two
    When the clerk works
      | conversation | does    | call | with  |
      | second       | approve | a    | maria |
      | third        | approve | a    | omar  |
      | fourth       | start   | a    |       |
      | fourth       | result  | a    | paid  |
      | fifth        | start   | b    |       |
      | fifth        | result  | b    | paid  |
    Then the clerk's record is
      | choice         | actor | outcome | notes |
      | refund(sum=50) | clerk | paid    | timed |
      | refund(sum=60) | clerk | paid    | timed |
      | approved       | maria |         |       |
      | approved       | omar  |         |       |

  @sqlite
  Scenario: Another process cannot tell that a call has not begun, and the first process learns what it did
    When another process starts the clerk's call "a"
    And the clerk works
      | conversation | does  | call | with |
      | first        | start | a    |      |
    Then the clerk's record is
      | choice         | link         |
      | refund(sum=50) |              |
      | refund(sum=60) |              |
      | refund(sum=50) | runs_again 1 |
      | refund(sum=50) | runs_again 3 |

  @sqlite
  Scenario: A pause tells another process that a call has not begun, until it begins
    When the clerk works
      | conversation | does  | call | with |
      | first        | pause |      |      |
    And another process starts the clerk's call "a"
    And another process starts the clerk's call "a"
    Then the clerk's record is
      | choice               | link         |
      | refund(sum=50)       |              |
      | refund(sum=60)       |              |
      | (waits for a person) |              |
      | (carry on)           |              |
      | refund(sum=50)       | runs_again 1 |

  Scenario Outline: Without start, a result says whether it came after a resume, and claims no crash
    When the clerk works
      | conversation | does   | call | with |
      | <who>        | result | a    | paid |
      | <who>        | turn   |      |      |
    Then the clerk's record is
      | choice         | outcome | notes   |
      | refund(sum=50) | paid    | <notes> |
      | refund(sum=60) | told b  | <notes> |
      | Done.          |         |         |

    Examples:
      | who    | notes        |
      | first  |              |
      | second | after resume |

  @sqlite
  Scenario: An outcome that a locked store refuses is held with its times, and nothing more runs meanwhile
    When the clerk works
      | conversation | does   | call | with | raises           |
      | first        | start  | a    |      |                  |
      | first        | lock   |      |      |                  |
      | first        | result | a    | paid |                  |
      | first        | start  | b    |      | StorageError     |
      | first        | turn   |      |      | StorageError     |
      | first        | unlock |      |      |                  |
      | first        | turn   |      |      |                  |
    Then the clerk's record is
      | choice         | outcome | notes |
      | refund(sum=50) | paid    | timed |
      | refund(sum=60) | told b  |       |
      | Done.          |         |       |

  Scenario: A reviewer's edit is recorded as asked and as run, and only once
    When the clerk works
      | conversation | does | call | with |
      | second       | edit | a    | 20   |
      | third        | edit | a    | 20   |
      | third        | turn |      |      |
    Then the clerk's record is
      | choice         | actor | outcome                                      | link          |
      | refund(sum=50) | clerk | not run as asked: its arguments were changed |               |
      | refund(sum=60) | clerk | told b                                       |               |
      | edited         | maria |                                              |               |
      | refund(sum=20) | maria | told a                                       | in_place_of 1 |
      | Done.          | clerk |                                              |               |

  Scenario: A tool that starts with other arguments is recorded with those
    When the clerk works
      | conversation | does   | call | with |
      | first        | start  | a    | 20   |
      | first        | result | a    | paid |
      | first        | start  | b    | 60   |
      | first        | turn   |      |      |
    Then the clerk's record is
      | choice         | outcome                                      | link          |
      | refund(sum=50) | not run as asked: its arguments were changed |               |
      | refund(sum=60) | told b                                       |               |
      | refund(sum=20) | paid                                         | in_place_of 1 |
      | Done.          |                                              |               |

  Scenario: A guardrail blocks a call, and stopping one that may have run does not say that it never did
    When the clerk works
      | conversation | does  | call | with  |
      | first        | block | a    | limit |
      | first        | start | b    |       |
      | second       | block | b    | limit |
      | second       | turn  |      |       |
    Then the clerk's record is
      | choice         | actor | outcome                        |
      | refund(sum=50) | clerk | blocked by the guardrail limit |
      | refund(sum=60) | clerk |                                |
      | blocked        | limit |                                |
      | blocked        | limit |                                |
      | refund(sum=60) | clerk | blocked by the guardrail limit |
      | Done.          | clerk |                                |

  Scenario: What makes no sense is refused, and records nothing
    When the clerk works
      | conversation | does  | call | with  | raises          |
      | first        | start | z    |       | ValidationError |
      | first        | block | z    | limit | ValidationError |
    Then the clerk's record is
      | choice         |
      | refund(sum=50) |
      | refund(sum=60) |
