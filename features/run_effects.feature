Feature: An effect happens once, and its outcome is not lost
  The step "pay" is irreversible. It moves money, and gives the receipt "ch_1".

  Rule: An outcome is recorded as soon as it can be

    @sqlite
    Scenario: The store times out after the effect
      When another program takes SQLite's lock while the payment is made
      Then the payment raises an UnrecordedOutcomeError with its decision's id and the result "ch_1"
      And the payment's error says "ran and succeeded", and not "nothing was changed"
      When the other program gives up the lock
      Then the payment comes to be recorded with the result "ch_1"
      And paying again, even with leave to repeat, reuses "ch_1"
      And the money has moved 1 time

    @sqlite
    Scenario: An outcome that is held is written when the service closes
      When another program takes SQLite's lock while the payment is made
      And the other program gives up the lock
      And the paying service closes
      Then the payment is recorded with the result "ch_1"

    @sqlite
    Scenario Outline: A held outcome gives way to one that was given by hand, with a warning if they differ
      When another program takes SQLite's lock while the payment is made
      And the other program gives up the lock, and the payment is at once settled by hand as "<result>"
      Then the paying service has logged <count> warning that names the payment's decision and not "ch_1"
      And the payment is recorded with the result "<result>"

      Examples:
        | result | count |
        | ch_2   | 1     |
        | ch_1   | 0     |

    @sqlite
    Scenario: An outcome that could never be written is logged, and can be given by hand
      When another program takes SQLite's lock while the payment is made
      Then closing the paying service logs an error that names the payment's decision
      When the other program gives up the lock
      Then paying again is refused, naming "say so with record_outcome()"
      When I record an outcome for "pay" with success true and result "ch_1"
      Then paying again, even with leave to repeat, reuses "ch_1"

    Scenario: The plan is deleted while the payment is made
      When another service deletes the plan while the payment is made
      Then the payment raises an UnrecordedOutcomeError with its decision's id and the result "ch_1"

    Scenario: A timeout around a plain function does not lose its result
      When asyncio.timeout fires while the payment is made in a thread
      Then paying again with leave to repeat is refused, naming "still running"
      When the payment's function returns
      Then the payment comes to be recorded with the result "ch_1"
      And paying again, even with leave to repeat, reuses "ch_1"
      And the money has moved 1 time

    @persistent
    Scenario: A service that closes after a timeout waits for the result
      When asyncio.timeout fires while the payment is made in a thread
      And the payment's function returns only once the async service is closing
      Then the payment is recorded with the result "ch_1"

  Rule: A running step is never started twice

    Scenario Outline: Four <workers> with leave to repeat a failed payment make one payment
      Given the payment has failed once
      When 4 <workers> pay at once with leave to repeat, and the payment lasts until the others have ended
      Then 1 of them paid, and 3 were refused because the step is still running
      And the money has moved 1 time
      And paying again, even with leave to repeat, reuses "ch_1"

      Examples:
        | workers |
        | threads |

      @persistent
      Examples:
        | workers   |
        | processes |

    Scenario: Deleting the decision of a running payment does not let it start again
      When asyncio.timeout fires while the payment is made in a thread
      And I delete "pay"
      Then paying again with leave to repeat is refused, naming "still running"

  Rule: The guard outlives the record

    Background:
      Given a plan of these steps:
        | step   | calls | input         | irreversible |
        | vendor | echo  | Acme          |              |
        | note   | echo  | Thanks        |              |
        | pay    | email | ada-the-payee | yes          |

    Scenario: A run that is under way does not pay after another worker has
      Given a run has begun with the steps "vendor, note"
      When another worker runs the steps "pay, vendor, note"
      And the run that was under way reaches the step "pay"
      Then the step "pay" was reused
      And the shop has just called "email" 1 times

    @one_server
    Scenario Outline: A run that is under way when <mishap> does not pay after another worker has
      Given <beforehand>
      And a run has begun with the steps "vendor, note"
      When <mishap>
      And another worker runs the steps "pay, vendor, note"
      And the run that was under way reaches the step "pay"
      Then the step "pay" was reused
      And the shop has just called "email" 1 times

      Examples:
        | beforehand          | mishap            |
        | I record a decision | I delete the plan |

      @persistent
      Examples:
        | beforehand                                             | mishap                                              |
        | the database is backed up as the production guide says | the backup is restored as the production guide says |

    Scenario: A payment whose decision was deleted is refused, until it is named in repeat
      Given the plan has been run
      When I delete "pay"
      And I try to run the plan
      Then it is refused with a RepeatedEffectError naming "its decision has been deleted", and nothing changes
      And the shop has just called nothing
      And the plan's history verifies
      When I run the plan with repeat ["pay"]
      Then the shop has just called "email"

    @sqlite
    Scenario: The guard keeps nothing of the deleted payment
      Given a plan of these steps:
        | step         | calls | input         | irreversible |
        | pay-lovelace | echo  | ada-the-payee | yes          |
      And the plan has been run
      When I delete "pay-lovelace"
      And I close the service and open a new one
      Then no file of the database holds "payee"
      And no file of the database holds "lovelace"
      When I try to run the plan
      Then it is refused with a RepeatedEffectError naming "its decision has been deleted", and nothing changes

    Scenario: The guard travels with an exported plan
      Given the plan has been run
      When I delete "pay"
      And I move to a new store, by an export that does not hold "payee"
      And I try to run the plan
      Then the run fails with a RepeatedEffectError naming "its decision has been deleted"
      And the shop has just called nothing

    Scenario: A reversible step whose decision was deleted runs again
      Given the plan has been run
      When I delete "note"
      And I run the plan
      Then the shop has just called "echo"
