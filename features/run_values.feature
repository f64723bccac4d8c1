Feature: Steps take and give the values that programs really have

  Rule: A step is reused only for the same work

    Scenario Outline: A change in <binding> is other work
      When I take the step "quote", with 1 bound as <binding>
      And I take the step "quote", with 1 bound as <binding>
      Then that step was reused, and gives 1
      When I take the step "quote", with 9999 bound as <binding>
      Then that step ran, and gives 9999
      When I take the irreversible step "pay", with 1 bound as <binding>
      And I try to take the irreversible step "pay", with 9999 bound as <binding>
      Then it is refused with a RepeatedEffectError naming "its function", and nothing changes

      @memory
      Examples:
        | binding                         |
        | a lambda's variable             |
        | an inner function's variable    |
        | a lambda's default              |
        | a lambda's tuple                |
        | a lambda's global variable      |
        | a number written in a lambda    |
        | the order of a lambda's numbers |
        | a frozen object's method        |
        | a frozen callable object        |
        | a partial's keyword             |

      Examples:
        | binding              |
        | a partial's argument |

    Scenario: Another function or question under the same key runs again
      Given a plan of these steps:
        | step     | question   | calls | input |
        | approval | Approve 1? | echo  | yes   |
        | label    |            | echo  | tea   |
      And the plan has been run
      And a plan of these steps:
        | step     | question      | calls | input |
        | approval | Approve 9999? | echo  | yes   |
        | label    |               | show  | tea   |
      When I run the plan
      Then the shop has just called "echo, show"
      And "approval" has question "Approve 9999?"
      And the run ends in "'tea'", and so does a run by another service

    @persistent
    Scenario: A model with a set is the same argument after a restart
      Then the program with a tagged order prints, each time in a new process:
        | hash seed | amount | prints                  |
        | 1         | 5      | paid 5, reusing 0 steps |
        | 2         | 5      | paid 5, reusing 3 steps |

    @sqlite
    Scenario: Steps that release 0.1.0 stored are reused and guarded
      Given the database in which release 0.1.0 ran the program with a tagged order
      Then the program with a tagged order prints, each time in a new process:
        | hash seed | amount | prints                  |
        | 2         | 5      | paid 5, reusing 3 steps |
        | 3         | 6      | the payment is refused  |

    Scenario Outline: A step inside a <holder> passes its value, and is depended on
      When I pass the step "vendor", which gives "Acme", to the step "order" inside a <holder>
      Then that step ran, and gives "Acme"
      And the impact of "vendor" lists "order"
      When I pass the step "vendor", which gives "Acme", to the step "order" inside a <holder>
      Then that step was reused, and gives "Acme"
      When I pass the step "vendor", which gives "Globex", to the step "order" inside a <holder>
      Then that step ran, and gives "Globex"

      Examples:
        | holder               |
        | dataclass            |
        | frozen dataclass     |
        | Pydantic model       |
        | MappingProxyType     |
        | model in a dataclass |

  Rule: A function that returned has succeeded

    Background:
      Given the values that real functions return

    Scenario Outline: An irreversible step gives <value> on its first run and on a reuse
      When an irreversible charge returns its id and <<value>>
      Then the caller gets the id and that value
      And "charge" has outcome.success true and outcome.result {"id": "ch_1", "value": <stored>}
      And another service reuses the charge, gets the same, and can pass it to a step

      Examples:
        | value                    | stored                                                     |
        | a Decimal                | "19.90"                                                    |
        | a Path                   | "receipts/17.pdf"                                          |
        | a time span              | "PT1H30M"                                                  |
        | bytes that are no text   | "iVBORw=="                                                 |
        | NaN                      | "nan"                                                      |
        | a set of words           | ["jam", "milk", "tea"]                                     |
        | a dict with number keys  | [[7, "tea"]]                                               |
        | a NumPy matrix           | [[1, 2], [3, 4]]                                           |
        | a NumPy array with a gap | [0.5, "nan"]                                               |
        | a Series                 | {"name": "count", "index": ["tea", "jam"], "data": [1, 2]} |

    Scenario Outline: The fields of <value> are kept
      When an irreversible charge returns its id and <<value>>
      Then "charge" has outcome.success true and outcome.result {"id": "ch_1", "value": <stored>}

      Examples:
        | value                          | stored                                      |
        | a model with binary data       | {"id": "r_1", "scan": "iVBORw=="}           |
        | a model with a set of models   | {"lines": [{"sku": "jam"}, {"sku": "tea"}]} |
        | a dataclass with a field unset | {}                                          |

    Scenario Outline: A function that is annotated to return <value> passes it on as it is
      When in each of 2 runs a step returns <<value>> and a new step is passed it
      Then each of those steps was given that very value
      And the function that returned it was called <calls> times

      Examples:
        | value                        | calls |
        | a model with binary data     | 1     |
        | a dataclass with an array    | 1     |
        | a dataclass with a DataFrame | 2     |

    Scenario: A table keeps its gaps and the types of its columns
      When an irreversible charge returns its id and <a DataFrame with gaps and dates>
      Then the caller gets the id and that value
      And another service reuses the charge, gets the same, and can pass it to a step

    Scenario Outline: Beside <value>, which cannot be stored whole, the charge's id is kept
      When an irreversible charge returns its id and <<value>>
      Then the caller gets the id and that value
      And "charge" has outcome.success true and outcome.result {"id": "ch_1", "value": <stored>}
      And another service reuses the charge, but refuses to give or pass on its value

      Examples:
        | value                    | stored                                    |
        | a lock                   | "<lock>"                                  |
        | a generator              | "<generator>"                             |
        | a list inside itself     | ["<list>"]                                |
        | a lone surrogate         | "?"                                       |
        | 10 to the power of 5000  | "<int>"                                   |
        | a SecretStr              | "**********"                              |
        | a model with a SecretStr | {"user": "ada", "password": "**********"} |

    @memory
    Scenario Outline: Beside <value>, which is over the limit, the charge's id is kept
      Given a service whose settings are max_decision_bytes 50000
      When an irreversible charge returns its id and <<value>>
      Then the caller gets the id and that value
      And "charge" has outcome.success true and outcome.result {"id": "ch_1", "value": <stored>}

      Examples:
        | value                           | stored   |
        | the numbers 0 to 19999 as words | "<str>"  |
        | lists that double 100 times     | "<list>" |

    Scenario Outline: A context and a result that are recorded by hand may hold <value>
      When I record "a" with context {"value": <<value>>}
      And I record an outcome for "a" with success true and result [<<value>>]
      Then the context of "a" is {"value": <stored>}
      And "a" has outcome.result [<stored>]

      Examples:
        | value           | stored                                                             |
        | a Decimal       | "19.90"                                                            |
        | a Path          | "receipts/17.pdf"                                                  |
        | a time span     | "PT1H30M"                                                          |
        | a NumPy integer | 7                                                                  |
        | a NumPy matrix  | [[1, 2], [3, 4]]                                                   |
        | a gappy Series  | {"name": null, "index": [0, 1], "data": [1.5, null]}               |
        | a DataFrame     | {"columns": ["item", "count"], "index": [0], "data": [["tea", 2]]} |

  Rule: A function never gets a masked value in place of the real one

    Scenario Outline: A reversible <kind> whose value was redacted runs again
      Given a service that redacts "ada@example.com" as "[email]"
      And a plan of these steps:
        | step    | question   | calls | input            | irreversible |
        | address | <question> | echo  | ada@example.com  |              |
        | send    |            | show  | the address step | yes          |
      When I run the plan
      Then the run ends in "'ada@example.com'"
      And the shop has just called "echo, show"
      When a later run takes only the step "address"
      Then the step "address" gives "ada@example.com"
      And the shop has just called "echo"
      When a later run takes only the steps "address, send"
      Then the step "send" was reused
      And nothing that is stored holds "ada@example.com"

      Examples:
        | kind   | question |
        | action |          |
        | choice | To whom? |

    Scenario Outline: An irreversible step whose result was redacted is neither repeated nor passed on, for <what>
      Given a service that redacts "ada@example.com" as "[email]"
      And the values that real functions return
      When an irreversible charge returns its id and <value>
      Then the caller gets the id and that value
      And another service reuses the charge, but refuses to give or pass on its value
      And nothing that is stored holds "ada@example.com"

      Examples:
        | what  | value                  |
        | text  | "ada@example.com"      |
        | a key | {"ada@example.com": 1} |
        | bytes | <an address in bytes>  |

    Scenario: Bytes among a step's arguments are redacted
      Given a service that redacts "ada@example.com" as "[email]"
      And the values that real functions return
      And a plan of these steps:
        | step | calls | input                 |
        | send | email | <an address in bytes> |
      When I run the plan
      Then nothing that is stored holds "ada@example.com"

    Scenario Outline: The next step gets the real secret from <value>, in every run
      Given the values that real functions return
      When in each of 2 runs a step returns <<value>> and a new step is passed it
      Then each of those steps was given that very value
      And the function that returned it was called 2 times
      And nothing that is stored holds "hunter2"

      Examples:
        | value                    |
        | a SecretStr              |
        | a model with a SecretStr |
