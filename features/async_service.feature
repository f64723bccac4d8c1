Feature: The async service
  The same methods, awaitable, and never in the way of the event loop.

  Background:
    Given an async service on the store

  Rule: It does what the plain service does

    @memory
    Scenario: It has the constructor and every method of the plain service
      When I compare its constructor and public methods with those of the plain service
      Then it has each of them, with the same parameters and defaults

    @memory
    Scenario: A conversation blocks, so it asks for the plain service within
      Then a conversation on the async service is refused, naming "svc.sync"

    Scenario: Every write and read gives what the plain service gives
      When I await a decision "a" with context ["seen"]
      And I await a decision "b" with parent_decision_id <a>
      And I await a successful outcome for "a"
      Then the call returns the decision "a" as it now stands
      When I await a correction of "b" to "fix"
      And I await the superseding of "b" with "fix"
      Then the call returns the decision "b" as it now stands
      And each awaited read of "a", of what "b" rests on, and of the plan finds what the plain service finds
      And an awaited lookup by the hash of ["seen"] finds only "a"

    Scenario: Erasing gives what the plain service gives
      Given I await a decision "a" with context ["seen"]
      And I await a decision "b" with parent_decision_id <a>
      And I await a correction of "b" to "fix"
      When I await the storing of an empty snapshot for "a"
      And I await the removal of the snapshot of "a"
      Then the call returns true
      When I await the deletion of "a"
      Then the call returns true
      When I await the deletion of the plan
      Then the call returns 2

    Scenario: An error reaches the caller, and the service is a context manager
      When I ask for the decision <an unused id> inside an async with block on the service
      Then the awaited call has failed with a DecisionNotFoundError

  Rule: The loop keeps running

    Scenario: While a write waits for a lock
      When a task records, and another records in a transaction, while a thread's transaction holds the plan
      Then both tasks were still waiting when the loop ended that thread's transaction
      And the awaited number of decisions is 3

    Scenario: While a write does its work
      When a task records "held up" through a redactor that waits until the loop releases it
      Then that task's write has returned a decision that chose "held up"

  Rule: Tasks do not disturb each other

    Scenario: Many tasks write one plan
      When 60 tasks each record a decision at once
      Then the tasks' decisions are numbered 0 to 59

    Scenario: A context is stored as it was at the call, whatever other tasks do to it
      When 40 tasks each add a turn to one conversation, and record it as context and as metadata
      Then each task's context and metadata hold the turns up to its own, and no later one

    Scenario: Concurrent tasks never join each other's transaction
      When 60 tasks each record two decisions in a transaction, and every other one fails
      Then only the pairs of the tasks that succeeded are there, each pair side by side

    Scenario: A task started inside a transaction does not join it
      When a task records "parent" in a transaction, starts a task that records "child", and then fails
      Then the tasks have left the choices "child"

    Scenario: Async transactions nest
      When an async transaction records "before" and "after", around an inner one that records "inner" and fails
      Then the tasks have left the choices "before, after"

    Scenario: Cancelling a transaction at any point keeps all of it or none, and frees the plan
      When transactions of 3 decisions are cancelled at every point in turn, and one more is left to finish
      Then the tasks have left a multiple of 3 decisions
      And the plan's history verifies

    Scenario: A task cancelled while it waits for a lock leaves nothing held
      When a task that would record "cancelled" is cancelled while it waits for a thread that records "holder"
      Then the awaited call has been cancelled
      When I await a decision "later"
      Then the tasks have left the choices "holder, later"

  Rule: Steps are awaited

    Scenario: Async and plain functions are steps, and only dependent ones run again
      Given a plan of these steps:
        | step    | question      | calls | async | input                          | irreversible |
        | vendor  | Which vendor? | pick  | yes   | ["Acme", "Globex"]             |              |
        | welcome |               | email |       | ada                            | yes          |
        | quote   |               | quote | yes   | the vendor step                |              |
        | order   |               | order |       | {"offers": ["the quote step"]} |              |
      When I await a run of the plan, with the steps "welcome, quote" at once
      Then the shop has just called "email, order, pick, quote" in some order
      When I await a correction of "vendor" to "Globex"
      And I await a run of the plan, with the steps "welcome, quote" at once
      Then the run ends in "Globex at 6.0"
      And the shop has just called "quote, order"

    Scenario: A step whose function raises StopIteration fails instead of hanging
      When I await a step "first" whose function runs out of items
      Then the awaited call has failed with a RuntimeError
      And the step "first" is recorded as failed, with an error that says "StopIteration"

    Scenario: An irreversible step that is cancelled does not run again unasked
      When I await an irreversible step "send", and cancel it if its function starts
      Then the awaited call has been cancelled
      When I await an irreversible step "send", and cancel it if its function starts
      Then the awaited call has failed with a RepeatedEffectError
