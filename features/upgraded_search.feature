@persistent
Feature: Search in a database that release 0.1.0 indexed
  That index lacks each decision with an actor, a confidence or reasoning, and no alternatives.

  Background:
    Given a database that release 0.1.0 wrote and searched

  Scenario: The upgrade finds what the old index lacks, and loses nothing
    Then searches of the upgraded database find:
      | words     | decisions | recorded with              |
      | carrier   | 2         | alternatives and an actor  |
      | warehouse | 36        | an actor                   |
      | insurer   | 2         | a confidence               |
      | currency  | 2         | reasoning                  |
      | globex    | 2         | a correction               |
      | vendor    | 2         | an actor, then corrected   |
      | voucher   | 0         | an actor, then deleted     |
    And the upgraded database holds all that was saved, and verifies against the saved heads

  Scenario: The new index follows later changes
    When the upgraded plan "order-1" is deleted, and 40 decisions about a "warehouse" are added to "order-2"
    Then searches of the upgraded database find:
      | words     | decisions |
      | carrier   | 1         |
      | warehouse | 58        |
      | insurer   | 1         |
