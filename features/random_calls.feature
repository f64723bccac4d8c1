@slow
Feature: Any sequence of calls behaves as the plain model does
  The calls record related contexts, supersede, correct, search, delete and nest transactions, on two services
  that take turns and are reopened, with a cache that may be too small to hold anything.

  Scenario: Random calls
    Then 20 random sequences of up to 30 calls agree with the model

  @soak
  Scenario: Many more random calls
    Then 400 random sequences of up to 60 calls agree with the model
