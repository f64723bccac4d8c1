Feature: A plan waits for a person's answer
  The order asks whether to pay 1200 to Acme, with the options "approve" and "reject". If approved, it pays, which is
  irreversible.

  Rule: A question waits until it is answered

    Scenario Outline: Asking again records nothing more, before the answer or after it
      Given an order that needs approval, on the <kind> service
      When the order runs and waits
      Then running the order again records nothing
      And only the latest question waits
      And the payments made are []
      When finance answers the question with "approve"
      Then no question waits
      And running the order gives "approve"
      And running the order again records nothing
      And the payments made are [1200]

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: The same holds for a question inside another step
      Given an order that needs approval, on the <kind> service
      And the order asks from inside another step
      When the order runs and waits
      Then running the order again records nothing
      And only the latest question waits
      When finance answers the question with "approve"
      Then running the order gives "approve"
      And running the order again records nothing
      And the payments made are [1200]

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: A question whose <part> changed replaces the one that waited
      Given an order that needs approval, on the <kind> service
      And the order runs and waits
      When the order's <part> is set to <value>
      And the order runs and waits
      Then it is a new question
      And only the latest question waits
      And answering the earlier question with "approve" is a BusinessRuleViolation

      Examples:
        | kind  | part     | value                   |
        | plain | amount   | 9999                    |
        | async | amount   | 9999                    |
        | plain | question | "Approve the refund?"   |
        | async | options  | ["approve", "escalate"] |

    Scenario Outline: An approval does not hold once the <part> changed
      Given an order that needs approval, on the <kind> service
      And the order runs and waits
      And finance answers the question with "approve"
      When the order's <part> is set to <value>
      And the order runs and waits
      Then only the latest question waits
      And the payments made are []

      Examples:
        | kind  | part     | value                   |
        | plain | amount   | 9999                    |
        | async | amount   | 9999                    |
        | plain | question | "Approve the refund?"   |
        | async | options  | ["approve", "escalate"] |

    Scenario Outline: A question inside another step is asked anew when that step's arguments change
      Given an order that needs approval, on the <kind> service
      And the order asks from inside another step
      And the order runs and waits
      When the order's amount is set to 9999
      And the order runs and waits
      Then it is a new question
      And only the latest question waits
      And running the order again records nothing

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario: Answering one of two questions that wait side by side leaves the other as it is
      Given an order that needs approval, on the plain service
      And the order asks legal and finance side by side
      When legal answers its own question with "approve"
      And the order asks legal and finance side by side
      And finance answers its own question with "reject"
      And the order asks legal and finance side by side
      Then the order was told approve, reject
      And no question waits

    Scenario Outline: Questions are listed oldest first, and asking again keeps a question's place
      Given an order that needs approval, on the <kind> service
      And the order runs and waits
      And the order's plan is set to "zinc"
      And the order runs and waits
      And the order's plan is set to "brass"
      And the order runs and waits
      And the order's plan is set to "order"
      When the order runs and waits
      Then the questions that wait are in the plans order, zinc, brass

      Examples:
        | kind  |
        | plain |
        | async |

  Rule: An answer is a person's decision

    Scenario Outline: The record says who answered what, and why
      Given an order that needs approval, on the <kind> service
      And the order runs and waits
      When finance, because "Within budget", answers the question with "approve"
      Then the order's decision 1 has:
        | field                   | value                  |
        | decision_type           | "user_intervention"    |
        | question                | "Approve the payment?" |
        | chosen_option           | "approve"              |
        | alternatives_considered | ["reject"]             |
        | actor                   | "finance"              |
        | rationale               | "Within budget"        |
      And answering the latest question with "reject" is a BusinessRuleViolation

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: Only an option on offer is taken
      Given an order that needs approval, on the <kind> service
      When the order runs and waits
      Then answering the latest question with "maybe" is a ValidationError
      And answering the latest question with "Approve" is a ValidationError
      And only the latest question waits

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: A question without options takes any text that is not blank
      Given an order that needs approval, on the <kind> service
      And the order's options are set to []
      When the order runs and waits
      Then answering the latest question with " " is a ValidationError
      When finance answers the question with "Ask for a discount"
      Then running the order gives "Ask for a discount"

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: The next run follows an answer corrected in <mode> mode
      Given an order that needs approval, on the <kind> service
      And the order asks from <where>
      And the order runs and waits
      And finance answers the question with "reject"
      And the order runs
      When the answer is corrected to "approve" in <mode> mode
      Then running the order gives "approve"
      And running the order again records nothing
      And no question waits
      And the payments made are [1200]

      Examples:
        | kind  | mode   | where               |
        | plain | revert | the plan itself     |
        | async | append | the plan itself     |
        | async | revert | inside another step |
        | plain | append | inside another step |

    Scenario: A correction cannot stand in for an answer
      Given an order that needs approval, on the plain service
      And the order runs and waits
      Then correcting the question to "pay double" is refused, and points to answering it
      And only the latest question waits

    Scenario: A corrected answer must be one of the options too
      Given an order that needs approval, on the plain service
      And the order runs and waits
      And finance answers the question with "reject"
      Then correcting the answer to "Approve" is refused, since it is no option
      And running the order gives "reject"

    Scenario Outline: Of answers from several threads at once, one wins
      Given an order that needs approval, on the <kind> service
      And the order runs and waits
      When 4 threads answer the question at once
      Then one answer is taken, the others are refused, and the order follows it

      Examples:
        | kind  |
        | plain |
        | async |

    @persistent
    Scenario: Of answers from two processes at once, one wins
      Given an order that needs approval, on the plain service
      And the order runs and waits
      When 2 processes answer the question at once
      Then one answer is taken, the others are refused, and the order follows it

  Rule: Questions move, and are erased and redacted, like any decision

    Scenario: A question and then its answer survive export and import
      Given an order that needs approval, on the plain service
      And the order runs and waits
      When the order moves to another store by export and import
      Then only the latest question waits
      And running the order again records nothing
      When finance answers the question with "approve"
      And the order moves to another store by export and import
      Then no question waits
      And running the order gives "approve"

    Scenario Outline: An erased <what> waits no more, and the next run asks anew
      Given an order that needs approval, on the <kind> service
      And the order asks from <where>
      And the order runs and waits
      When the order's <what> is erased
      Then no question waits
      And answering the latest question with "approve" is a DecisionNotFoundError
      When the order runs and waits
      Then only the latest question waits
      And running the order again records nothing
      And the order's history verifies

      Examples:
        | kind  | what     | where               |
        | plain | question | the plan itself     |
        | async | question | inside another step |
        | plain | plan     | inside another step |
        | async | plan     | the plan itself     |

    Scenario Outline: An erased answer approves nothing
      Given an order that needs approval, on the <kind> service
      And the order runs and waits
      And finance answers the question with "approve"
      When the order's answer is erased
      And the order runs and waits
      Then only the latest question waits
      And the payments made are []

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: Redaction keeps an address out of the record, and a change of it still needs a new answer
      Given an order that needs approval, on the <kind> service that masks e-mail addresses
      And the order's payee is set to "sales@acme.example"
      And the order's question is set to "Pay as buyer@shop.example?"
      And the order runs and waits
      Then running the order again records nothing
      When finance, because "Checked with audit@shop.example", answers the question with "approve"
      And the order's payee is set to "sales@globex.example"
      And the order runs and waits
      Then the payments made are []
      And nothing recorded of the order holds "@"

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: Options that redaction makes alike are still told apart
      Given an order that needs approval, on the <kind> service that masks e-mail addresses
      And the order's options are set to ["sales@acme.example", "sales@globex.example"]
      When the order runs and waits
      Then answering the latest question with "sales@initech.example" is a ValidationError
      And answering the latest question with "[email]" is a ValidationError
      When finance answers the question with "sales@globex.example"
      Then running the order gives "sales@globex.example"
      And nothing recorded of the order holds "@"

      Examples:
        | kind  |
        | plain |
        | async |

    Scenario Outline: A free answer that was masked is never passed on
      Given an order that needs approval, on the <kind> service that masks e-mail addresses
      And the order's options are set to []
      And the order runs and waits
      When finance answers the question with "sales@acme.example"
      Then running the order is refused, since only a masked answer is stored

      Examples:
        | kind  |
        | plain |
        | async |

  @persistent
  Rule: A person answers from a terminal

    Background:
      Given an order that needs approval, on the plain service
      And the order runs and waits

    Scenario: Waiting shows each question, what it is about and its options
      Given the order's plan is set to "refund"
      And the order's options are set to []
      And the order runs and waits
      When I type: cleveragents waiting
      Then the command prints, whatever the time:
        """
        order:0 Approve the payment? [waiting]
          asked        TIME UTC
          about        payee: Acme
                       amount: 1200
          answer       approve
          or           reject

        refund:0 Approve the payment? [waiting]
          asked        TIME UTC
          about        payee: Acme
                       amount: 1200
          answer       (any text)
        """
      When I type: cleveragents waiting refund
      Then its output lacks "order:0"
      When I type: cleveragents waiting order --json
      Then its JSON at 0.context.args is [{"payee": "Acme", "amount": 1200}]
      And its JSON at 0.alternatives_considered is ["approve", "reject"]

    Scenario: An answer is recorded, and the question reads as waiting no longer
      When I type: cleveragents answer order:0 approve --actor finance --reason "Within budget" --json
      Then its JSON at actor is "finance"
      And its JSON at rationale is "Within budget"
      And running the order gives "approve"
      When I type: cleveragents waiting
      Then the command succeeds, noting "No question is waiting."
      When I type: cleveragents log order
      Then its output has "#0 Approve the payment? → (no longer waiting) [superseded by #1]"
      When I type: cleveragents answer order:0 reject
      Then the command fails, saying "order:0 waits no more"
      When I type: cleveragents answer order:1 reject
      Then the command fails, saying "order:1 is not a question"

    Scenario Outline: A mistake is explained and changes nothing: <line>
      When I type: cleveragents <line>
      Then the command fails, saying "<message>"
      And its exit status is 1
      And only the latest question waits

      Examples:
        | line                            | message                            |
        | answer order:0 maybe            | order:0 takes one of these answers |
        | answer order:0 " "              | OPTION may not be blank            |
        | waiting odrer                   | there is no plan 'odrer'           |
        | correct order:0 maybe -r Why -y | use `cleveragents answer`          |

    Scenario: A question's text stays text
      Given the order's question is set to "Pay\u001b[2J?"
      And the order's payee is set to "Acme\r\u202e"
      And the order's options are set to ["yes\u001b[8m"]
      And the order runs and waits
      When I type: cleveragents waiting
      Then its output has "yes\x1b[8m"
      And its output holds no terminal control
      When I type: cleveragents answer order:1 no
      Then the command fails, saying "yes\x1b[8m"
      And its output holds no terminal control

    Scenario: A masked option is answered as it is listed, and the plan gets the real one
      Given an order that needs approval, on the plain service that masks e-mail addresses
      And the order's options are set to ["Write to sales@acme.example", "reject"]
      And the order runs and waits
      When I type: cleveragents answer order:1 "Write to [email]"
      Then running the order gives "Write to sales@acme.example"

  @sqlite
  Rule: An effect that happened never drops out of sight

    Background:
      Given an order that needs approval, on the plain service
      And the order runs and waits
      And finance answers the question with "approve"
      And the order runs
      And the answer is corrected to "reject"

    Scenario: A payment whose approval was withdrawn is marked, and is neither dimmed nor hidden
      When I type: cleveragents log order
      Then its output has "[irreversible] [took effect] [superseded by #3]"
      And the terminal and the diagram dim only the order's decisions 0, 1
      And the notebook marks the order's decision 2 as irreversible, took effect, superseded
      When I type: cleveragents search pay --type tool_invocation --json
      Then its JSON has the sequence numbers 2
      When I type: cleveragents impact order:1
      Then its output has "#2 Step pay → pay [irreversible] [took effect]"

    Scenario: A payment that is carried over reads as reused, and is named once as an effect
      Given the answer is corrected to "approve"
      And the order runs
      Then the payments made are [1200]
      And the notebook marks the order's decision 5 as reused
      When I type: cleveragents impact order:4
      Then the command prints:
        """
        #5 Step pay → pay [reused from #2]
        1 decision rests on order:4; 1 is irreversible.

        A correction undoes no effect. 1 irreversible step has run:
          #2 Step pay → pay [irreversible] [took effect] [superseded by #3]
        """
      When I type: cleveragents correct order:4 reject --reason Fraud --mode append --yes
      Then its output has "#2 Step pay → pay [irreversible] [took effect]"

    @slow
    Scenario: The page marks effects, reuses and waiting questions, and counts each once
      Given the answer is corrected to "approve"
      And the order runs
      And the order's amount is set to 9999
      And the order runs and waits
      And Chromium
      And its page is open
      Then the dimmed rows are 0 1 3 4
      And "#row-2" on the page reads "irreversible, took effect"
      And "#row-5" on the page reads "reused from #2"
      And "#row-5" on the page lacks "irreversible"
      And "#row-6" on the page reads "waiting"
      And "header" on the page reads "7 decisions, 1 reused, 1 waiting, 2 corrections"
      And each of its rows can be selected
      And the notebook marks the order's decision 6 as waiting
