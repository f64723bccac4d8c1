@slow
Feature: Any sequence of calls behaves as the plain model does
  The calls record related contexts, supersede, correct, search, delete and nest transactions, on two services
  that take turns and are reopened, with a cache that may be too small to hold anything.

  @postgres
  Scenario: Random calls on a server
    When I make 10 random sequences of up to 30 calls, on the store and on the model
    Then after every call they agreed on its answer, and on the plans' decisions, contexts, trees and numbering

  @memory @sqlite
  Scenario: Random calls
    When I make 20 random sequences of up to 30 calls, on the store and on the model
    Then after every call they agreed on its answer, and on the plans' decisions, contexts, trees and numbering

  @soak
  Scenario: Many more random calls
    When I make 400 random sequences of up to 60 calls, on the store and on the model
    Then after every call they agreed on its answer, and on the plans' decisions, contexts, trees and numbering
