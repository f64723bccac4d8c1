@memory @slow @frameworks
Feature: Replay an agent, and redo a corrected step
  The buyer picks Acme; in parallel it sends an email and has a helper look up the rules; it gets a quote; it answers.
  That takes six calls of a real client to a scripted server, which words the email anew each time.
  These rules are the same on every framework.

  Background:
    Given a buyer on Pydantic AI

  Rule: A correction redoes only what it changed

    Scenario Outline: Another vendor costs three model calls and no email
      Given the buyer moves to <framework>
      And the buyer has ordered
      When a person corrects the arguments of "pick_vendor(Acme)" to {"name": "Globex"}
      And I re-run the buyer with "keep": ["send_email"], "repeat": ["get_quote"]
      Then the buyer answers "Globex asks 90. Rules: recycled only."
      And that took 3 model call(s) and ran "pick_vendor(Globex), get_quote(Globex)"
      And the buyer's plan counts the tokens of 9 model calls
      And the buyer's stats count these runs of tools: get_quote 2, pick_vendor 2, delegate 1, look_up 1, send_email 1
      When I replay the buyer, streaming, in the thread "another"
      Then the buyer answers "Globex asks 90. Rules: recycled only."
      And that asked no model, ran no tool and wrote nothing

      Examples:
        | framework     |
        | LangGraph     |
        | Pydantic AI   |
        | OpenAI Agents |

    @memory @persistent
    Scenario: The plan shows the run as it now went, keeps every effect, and can be moved and erased from
      Given the buyer has ordered
      When a person corrects the arguments of "pick_vendor(Acme)" to {"name": "Globex"}
      And I re-run the buyer with "keep": ["send_email"], "repeat": ["get_quote"]
      Then the buyer's standing steps are
        | step                                  | result               | reused from              |
        | Order paper                           |                      |                          |
        | pick_vendor(Globex)                   | Globex               |                          |
        | send_email(wording 2)                 | sent                 | send_email(wording 1)    |
        | delegate(Find the rules)              | Rules: recycled only | delegate(Find the rules) |
        | Find the rules                        |                      | Find the rules           |
        | look_up(paper)                        | recycled only        | look_up(paper)           |
        | Rules: recycled only                  |                      | Rules: recycled only     |
        | get_quote(Globex)                     | Globex asks 90       |                          |
        | Globex asks 90. Rules: recycled only. |                      |                          |
      And the block's ran lists "pick_vendor(Globex), get_quote(Globex), Globex asks 90. Rules: recycled only."
      And the block's reused lists "send_email(wording 2), delegate(Find the rules)"
      And the buyer's effects are "pick_vendor(Acme), send_email(wording 1), delegate(Find the rules), look_up(paper), get_quote(Acme), pick_vendor(Globex), get_quote(Globex)"
      And the buyer's calls that got the result of other arguments are "send_email(wording 2)"
      And the plan's history verifies
      When I move the buyer's plan to an empty store as jsonl
      And I replay the buyer
      Then the buyer answers "Globex asks 90. Rules: recycled only."
      And that asked no model, ran no tool and wrote nothing
      When a person deletes "pick_vendor(Globex)"
      And a person deletes "send_email(wording 1)"
      Then the plan's history verifies

    Scenario Outline: A corrected <part> is carried out once
      Given the buyer has ordered
      When a person corrects the <part> of "<step>" to <value>
      And I re-run the buyer
      Then the buyer answers "<answer>"
      And that took <calls> model call(s) and ran <tools>
      When I re-run the buyer
      Then the buyer answers "<answer>"
      And that asked no model, ran no tool and wrote nothing

      Examples:
        | part      | step                                 | value               | answer                                 | calls | tools                |
        | arguments | get_quote(Acme)                      | {"name": "Initech"} | Initech asks 80. Rules: recycled only. | 1     | "get_quote(Initech)" |
        | result    | get_quote(Acme)                      | "Acme asks 1"       | Acme asks 1. Rules: recycled only.     | 1     | nothing              |
        | result    | look_up(paper)                       | "none"              | Acme asks 100. Rules: none.            | 3     | nothing              |
        | text      | Acme asks 100. Rules: recycled only. | "Ordered."          | Ordered.                               | 0     | nothing              |
        | text      | Order paper                          | "Never mind"        | Noted: Never mind                      | 1     | nothing              |

    Scenario: A corrected user's turn is in user_turns, and the old text is an error
      Given the buyer was told "Hello", "Good day", "Bye"
      When a person corrects the text of "Good day" to "Good night"
      And I re-run the buyer, telling it "Hello", "Good day", "Bye"
      Then the block raises a DivergenceError that says "Take a user's turns from user_turns"
      And that asked no model, ran no tool and wrote nothing
      When I re-run the buyer
      Then the buyer answers "Noted: Hello", "Noted: Good night", "Noted: Bye"
      And that took 2 model call(s) and ran nothing

    Scenario: An appended correction is carried out too
      Given the buyer has ordered
      When a person appends a correction of the result of "get_quote(Acme)" to "Acme asks 1"
      And I re-run the buyer
      Then the buyer answers "Acme asks 1. Rules: recycled only."
      And that took 1 model call(s) and ran nothing
      When I replay the buyer
      Then the buyer answers "Acme asks 1. Rules: recycled only."

    Scenario Outline: The model sees a corrected reply although <framework> leaves the history to the provider
      Given the buyer moves to <framework>
      And the buyer's api is "responses"
      And the buyer's <option>
      And the buyer was told "Hello", "Bye"
      When a person corrects the text of "Noted: Hello" to "Welcome"
      And I re-run the buyer
      Then the buyer answers "Welcome", "Noted: Bye"
      And the buyer's last request held "Hello, Welcome, Bye"

      Examples:
        | framework   | option                                |
        | LangGraph   | use_previous_response_id is true      |
        | Pydantic AI | openai_previous_response_id is "auto" |

    Scenario: Going back to the first choice reuses its superseded steps
      Given the buyer has ordered
      And a person corrects the result of "pick_vendor(Acme)" to "Globex"
      And I re-run the buyer with "keep": ["send_email"], "repeat": ["get_quote"]
      When a person corrects the result of "pick_vendor(Acme)" to "Acme"
      And I re-run the buyer
      Then the buyer answers "Acme asks 100. Rules: recycled only."
      And that took 0 model call(s) and ran nothing

    Scenario: What a re-run leaves out stops standing, but what the program noted by hand stays
      Given the buyer was told "Hello", "Bye"
      And the program notes "Budget checked" in the buyer's plan by hand
      When I re-run the buyer, telling it "Hello"
      Then the buyer's standing steps are
        | step           | result | reused from |
        | Hello          |        |             |
        | Noted: Hello   |        |             |
        | Budget checked |        |             |
      When I replay the buyer
      Then the buyer answers "Noted: Hello"

  Rule: A re-run loses no correction, and leaves one run standing

    Scenario: A changed prompt stops the re-run until the correction is carried out or withdrawn
      Given the buyer has ordered
      And a person corrects the arguments of "get_quote(Acme)" to {"name": "Initech"}
      When the buyer's system is "You buy more things."
      And I re-run the buyer with "repeat": ["pick_vendor", "send_email", "get_quote"]
      Then the block raises a DivergenceError that says "would lose the correction"
      And the error's diff has "You buy more things.", which its message lacks
      And that asked no model, ran no tool and wrote nothing
      When a person corrects the arguments of "get_quote(Initech)" to {"name": "Acme"}
      And I re-run the buyer with "keep": ["send_email"]
      Then the buyer answers "Acme asks 100. Rules: recycled only."

    Scenario: A correction that the program does not come to still stands
      Given the buyer was told "Hello", "Bye"
      And a person corrects the text of "Noted: Bye" to "Farewell"
      When I re-run the buyer, telling it "Hello"
      Then the block raises a DivergenceError that says "did not come to that step"
      When I re-run the buyer
      Then the buyer answers "Noted: Hello", "Farewell"

    Scenario: Leaving out a user's turn, and carrying on past a correction outside a block, are warned of
      Given the buyer was told "Hello", "Bye"
      And I watch the library's warnings about re-runs
      When I re-run the buyer, telling it "Hello"
      Then the one new warning says "left out these turns of the user" and "[plan:2]"
      Given the buyer has ordered, and I keep its conversation
      And a person corrects the arguments of "get_quote(Acme)" to {"name": "Initech"}
      When the buyer is told "Thanks" in that conversation, outside a block
      Then the one new warning says "lacks the correction" and "rerun('plan')"

    Scenario: A refused attempt gives way to the recorded run, and the next goes on with it
      Given the buyer has ordered
      When the buyer's system is "You buy more things."
      And I re-run the buyer with "repeat": ["pick_vendor"]
      Then the block raises a RepeatedEffectError that says "keep={'send_email'}"
      And that took 2 model call(s) and ran "pick_vendor(Acme)"
      When the buyer's system is "You buy things."
      And I replay the buyer
      Then the buyer answers "Acme asks 100. Rules: recycled only."
      When the buyer's system is "You buy more things."
      And I re-run the buyer with "keep": ["send_email"], "repeat": ["pick_vendor"]
      Then that took 2 model call(s) and ran nothing
      When I replay the buyer
      Then the buyer answers "Acme asks 100. Rules: recycled only."

  Rule: A replay gives only what is on record

    Scenario: A tool that raised raises again without running
      Given Acme has no price, so that its quote raises
      And the buyer's model now goes through these replies
        | reply                      |
        | get_quote {"name": "Acme"} |
        | No quote.                  |
      And the buyer has ordered
      When Acme now asks 100
      And I replay the buyer
      Then the buyer answers "No quote."
      And that asked no model, ran no tool and wrote nothing
      And the block's reused lists "get_quote(Acme), No quote."

    Scenario: A changed prompt diverges with a short diff, and a re-run asks the model
      Given the buyer was told "Hello"
      When the buyer's system is "You sell things."
      And I replay the buyer
      Then the block raises a DivergenceError that says "differs from the nearest recorded one"
      And the error's diff reads
        """
        --- recorded (decision ID)
        +++ now
        @@ system
        - "You buy things."
        + "You sell things."
        """
      And that asked no model, ran no tool and wrote nothing
      When I re-run the buyer
      Then that took 1 model call(s) and ran nothing
      When I replay the buyer
      Then the buyer answers "Noted: Hello"

    Scenario Outline: A request diverges if <change>
      Given the buyer was told "Hello"
      When <change>
      And I replay the buyer
      Then the block raises a DivergenceError that says "use rerun()"
      And the error's diff has "<shown>", which its message lacks
      And that asked no model, ran no tool and wrote nothing

      Examples:
        | change                             | shown       |
        | the buyer's temperature is 0.25    | 0.25        |
        | the buyer's api is "responses"     | gpt-6.1-sol |
        | the buyer loses its tool get_quote | get_quote   |

    Scenario: Timeouts, streaming and the thread's id do not count
      Given the buyer was told "Hello", "Bye"
      When the buyer's timeout is 5
      And I replay the buyer, streaming, in the thread "another"
      Then the buyer answers "Noted: Hello", "Noted: Bye"
      And the only plan is named "plan"

    Scenario: A clock is passed over with ignore
      Given the buyer's system is "It is 09:15."
      And the buyer was told "Hello"
      When the buyer's system is "It is 17:40."
      And I replay the buyer with "ignore": ["\\d\\d:\\d\\d"]
      Then the buyer answers "Noted: Hello"
      When I re-run the buyer with "ignore": ["\\d\\d:\\d\\d"]
      Then that asked no model, ran no tool and wrote nothing
      When the buyer's system is "It was 17:40."
      And I replay the buyer with "ignore": ["\\d\\d:\\d\\d"]
      Then the block raises a DivergenceError that says "at system"

    Scenario: Ignore applies to a call's arguments too
      Given the buyer has ordered
      When a person corrects the result of "pick_vendor(Acme)" to "Globex"
      And I re-run the buyer with "ignore": ["wording \\d"], "repeat": ["get_quote"]
      Then that took 3 model call(s) and ran "get_quote(Globex)"

    Scenario Outline: The run must use each recorded turn once
      Given the buyer was told "Hello", "Bye"
      When I replay the buyer, telling it <turns>
      Then the block raises a DivergenceError that says "<words>"
      And that asked no model, ran no tool and wrote nothing

      Examples:
        | turns                  | words                              |
        | "Hello"                | ended with 1 of the recorded turns |
        | "Hello", "Bye", "More" | every turn that stands is used up  |

    Scenario: A correction that has not been carried out is left to a re-run
      Given the buyer has ordered
      When a person corrects the arguments of "pick_vendor(Acme)" to {"name": "Globex"}
      And I replay the buyer
      Then the block raises a DivergenceError that says "was corrected and has not run yet"
      And that asked no model, ran no tool and wrote nothing

    Scenario: A divergence leaves the block although the program swallows it
      Given the buyer was told "Hello"
      When I replay the buyer, but order ink and swallow the error
      Then the block raises a DivergenceError that says "differs from the nearest recorded one"

  Rule: No tool runs twice unasked

    Scenario: Each refusal names the option to add, and no reply is paid for twice
      Given the buyer has ordered
      When a person corrects the arguments of "pick_vendor(Acme)" to {"name": "Globex"}
      And I re-run the buyer
      Then the block raises a RepeatedEffectError that says "keep={'send_email'}); to run it again, use rerun(plan_id, repeat={'send_email'})"
      And the error names the decision "send_email(wording 1)"
      And that took 1 model call(s) and ran "pick_vendor(Globex)"
      When I re-run the buyer with "keep": ["send_email"]
      Then the block raises a RepeatedEffectError that says "repeat={'get_quote'}"
      And that took 1 model call(s) and ran nothing
      When I re-run the buyer with "keep": ["send_email"], "repeat": ["get_quote"]
      Then the buyer answers "Globex asks 90. Rules: recycled only."
      And that took 1 model call(s) and ran "get_quote(Globex)"

    Scenario: Leave to repeat one tool is no leave for another that ran before the correction
      Given the buyer's model now goes through these replies
        | reply                         |
        | send_email {"text": "first"}  |
        | get_quote {"name": "Acme"}    |
        | Done.                         |
        | get_quote {"name": "Globex"}  |
        | send_email {"text": "second"} |
      And the buyer has ordered
      And a person corrects the result of "get_quote(Acme)" to "Sold out"
      And I re-run the buyer
      When I re-run the buyer with "repeat": ["get_quote"]
      Then the block raises a RepeatedEffectError that says "repeat={'send_email'}"
      And that took 1 model call(s) and ran "get_quote(Globex)"

    Scenario: A tool in repeat runs only once the run has left the recorded path
      Given the buyer has ordered
      And Acme now asks 120
      When I re-run the buyer with "repeat": ["get_quote", "pick_vendor"]
      Then that asked no model, ran no tool and wrote nothing
      When a person corrects the result of "send_email(wording 1)" to "bounced"
      And I re-run the buyer with "repeat": ["get_quote", "pick_vendor"]
      Then the buyer answers "Acme asks 120. Rules: recycled only."
      And that took 2 model call(s) and ran "get_quote(Acme)"

    Scenario: A tool that never ran is free to, and a recorded result is given only once
      Given the buyer's model now goes through these replies
        | reply                        |
        | get_quote {"name": "Acme"}   |
        | Done.                        |
        | pick_vendor {"name": "Acme"} |
        | get_quote {"name": "Acme"}   |
        | get_quote {"name": "Acme"}   |
      And the buyer has ordered
      When a person corrects the text of "Order paper" to "Order ink"
      And I re-run the buyer
      Then the block raises a RepeatedEffectError that says "repeat={'get_quote'}"
      And that took 3 model call(s) and ran "pick_vendor(Acme)"

    Scenario: After a deletion any tool may have run
      Given the buyer was told "Hello", "Bye"
      And a person deletes "Noted: Bye"
      When I re-run the buyer, telling it "Hello", "Order paper"
      Then the block raises a RepeatedEffectError that says "has a deleted decision or a gap"
      And that took 1 model call(s) and ran nothing

  Rule: A re-run resumes after a crash

    Scenario: After an outage the run carries on, even with a tool that it has used
      Given the buyer's model now goes through these replies
        | reply                        |
        | get_quote {"name": "Acme"}   |
        | an outage                    |
        | get_quote {"name": "Globex"} |
        | Globex it is.                |
      And the buyer's order ends in an outage
      When I replay the buyer
      Then the block raises a DivergenceError that says "rerun() carries on"
      When I re-run the buyer
      Then the buyer answers "Globex it is."
      And that took 2 model call(s) and ran "get_quote(Globex)"

    Scenario: A tool whose failure was the run's last step is tried again if it is in repeat
      Given Acme has no price, so that its quote raises
      And the buyer's model now goes through these replies
        | reply                      |
        | get_quote {"name": "Acme"} |
        | an outage                  |
        | Done.                      |
      And the buyer's order ends in an outage
      When Acme now asks 100
      And I re-run the buyer with "repeat": ["get_quote"]
      Then that took 1 model call(s) and ran "get_quote(Acme)"
      And the buyer's effects are "get_quote(Acme), get_quote(Acme)"

    @persistent
    Scenario: A call in which the process was killed is refused until a person says what came of it
      Given another process records the buyer, and is inside "get_quote(Acme)"
      And that process is killed
      When I re-run the buyer with "keep": ["get_quote"]
      Then the block raises a RepeatedEffectError that says "was started and has no outcome"
      And that asked no model, ran no tool and wrote nothing
      When a person says that "get_quote(Acme)" returned "Acme asks 99"
      And I re-run the buyer
      Then the buyer answers "Acme asks 99. Rules: recycled only."
      And that took 1 model call(s) and ran nothing

    @sqlite
    Scenario: The command line says what came of a call in which the process was killed
      Given another process records the buyer, and is inside "get_quote(Acme)"
      And that process is killed
      When I type: cleveragents outcome plan:7 --result "Acme asks 99"
      And I type: cleveragents outcome plan:7 --error Lost
      Then the command fails, saying "plan:7 has an outcome"
      When I re-run the buyer
      Then the buyer answers "Acme asks 99. Rules: recycled only."

    @sqlite
    Scenario: A process that was killed inside a sub-agent is resumed there
      Given the buyer's model now goes through these replies
        | reply                       |
        | delegate {"task": "Search"} |
        | look_up {"topic": "ink"}    |
        | Found.                      |
        | Done.                       |
      And another process records the buyer, and is inside "look_up(ink)"
      And that process is killed
      When I re-run the buyer with "repeat": ["delegate"]
      Then the block raises a RepeatedEffectError that says "repeat={'look_up'}"
      When I re-run the buyer with "repeat": ["delegate", "look_up"]
      Then the buyer answers "Done."
      And that took 2 model call(s) and ran "look_up(ink)"

    @persistent
    Scenario: A corrected call in which the process was killed counts as an effect, and needs repeat
      Given the buyer has ordered
      And a person corrects the arguments of "get_quote(Acme)" to {"name": "Initech"}
      And another process re-runs the buyer, and is inside "get_quote(Initech)"
      And that process is killed
      Then the buyer's effects are "pick_vendor(Acme), send_email(wording 1), delegate(Find the rules), look_up(paper), get_quote(Acme), get_quote(Initech)"
      When I move the buyer's plan to an empty store as jsonl
      And I re-run the buyer
      Then the block raises a RepeatedEffectError that says "was started and has no outcome"
      And that asked no model, ran no tool and wrote nothing
      When I re-run the buyer with "repeat": ["get_quote"]
      Then the buyer answers "Initech asks 80. Rules: recycled only."
      And that took 1 model call(s) and ran "get_quote(Initech)"
      And the plan's history verifies

    @persistent
    Scenario: A store that is busy after a tool stops the re-run, and the next does not run the tool again
      Given the buyer has ordered
      And a person corrects the arguments of "get_quote(Acme)" to {"name": "Initech"}
      And another program will lock the store while "get_quote(Initech)" runs
      When I re-run the buyer
      Then the block raises a StorageError that says "lock"
      And that took 0 model call(s) and ran "get_quote(Initech)"
      When that program lets go of the store
      And I re-run the buyer
      Then the buyer answers "Initech asks 80. Rules: recycled only."
      And that took 1 model call(s) and ran nothing

  Rule: A block keeps to its own run

    Background:
      Given the buyer has ordered

    @persistent
    Scenario: A re-run does not start the call that another is running
      Given a person corrects the arguments of "get_quote(Acme)" to {"name": "Initech"}
      And another process re-runs the buyer, and is inside "get_quote(Initech)"
      When I re-run the buyer
      Then the block raises a RepeatedEffectError that says "was started and has no outcome"
      And that asked no model, ran no tool and wrote nothing
      And that process goes on to its end, having run "get_quote(Initech)"

    @persistent
    Scenario Outline: Of two re-runs that began together, only the first to write goes on
      Given a person corrects the <part> of "get_quote(Acme)" to <value>
      When I open a re-run of the buyer, and another process gets through its own first
      Then the block raises a RepeatedEffectError that says "another run or a correction has changed"
      And my re-run ran no tool, and the plan is as the other left it

      Examples:
        | part      | value               |
        | arguments | {"name": "Initech"} |
        | result    | "Acme asks 1"       |

    Scenario: A correction that is made meanwhile stops the re-run
      Given a person corrects the arguments of "pick_vendor(Acme)" to {"name": "Globex"}
      And a person will correct the text of "Order paper" while "pick_vendor(Globex)" runs
      When I re-run the buyer with "repeat": ["send_email", "get_quote"]
      Then the block raises a RepeatedEffectError that says "another run or a correction has changed"
      And the buyer's standing steps are
        | step      | result | reused from |
        | Order ink |        |             |

    @sqlite
    Scenario Outline: A run in the program's own thread pool is stopped
      When I re-run the buyer in a thread pool, <how>
      Then the block raises a DivergenceError that says "contextvars.copy_context().run"
      And that asked no model, ran no tool and wrote nothing

      Examples:
        | how                          |
        | through the same service     |
        | through a service of its own |

    Scenario: A thread with a copy of the context is inside the block
      When I re-run the buyer in a thread pool, with a copy of the context
      Then the buyer answers "Acme asks 100. Rules: recycled only."
      And that asked no model, ran no tool and wrote nothing

    Scenario: A run of another plan goes on live beside the block
      When I replay the buyer while another thread has it order for the plan "other"
      Then the buyer answers "Acme asks 100. Rules: recycled only.", "Acme asks 100. Rules: recycled only."
      And that took 6 model call(s) and ran "pick_vendor(Acme), send_email(wording 2), look_up(paper), get_quote(Acme)"
      And the plan "other" has 9 decisions of its own

    @persistent
    Scenario: A replay needs no right to write
      When a user who may only read the store replays the buyer
      Then the buyer answers "Acme asks 100. Rules: recycled only."
      And that asked no model, ran no tool and wrote nothing

    @persistent
    Scenario: The async service has the same blocks
      When a person corrects the arguments of "get_quote(Acme)" to {"name": "Initech"}
      And I re-run the buyer on the async service, and replay it there twice at once
      Then the buyer answers "Initech asks 80. Rules: recycled only.", "Initech asks 80. Rules: recycled only.", "Initech asks 80. Rules: recycled only."
      And that took 1 model call(s) and ran "get_quote(Initech)"

  Rule: A block stops before anything goes live

    Scenario Outline: A plan without native replies is refused
      Given <origin>
      When I re-run the only plan with the buyer
      Then the block raises a BusinessRuleViolation that says "record it anew"
      And that asked no model, ran no tool and wrote nothing

      Examples:
        | origin                                     |
        | a copy of the database that format 1 wrote |
        | I import the export that format 1 wrote    |
        | a plain loop recorded a conversation       |

    Scenario: A plan that went through another format is refused
      Given the buyer has ordered
      When I move the buyer's plan to an empty store as atif
      And I re-run the only plan with the buyer
      Then the block raises a BusinessRuleViolation that says "record it anew"
      And that asked no model, ran no tool and wrote nothing

    Scenario: Another framework's plan is refused
      Given the buyer was told "Hello"
      When the buyer moves to OpenAI Agents
      And I re-run the buyer
      Then the block raises a DivergenceError that says "another framework recorded that plan"
      And that asked no model, ran no tool and wrote nothing

    Scenario Outline: It is an error to <slip>
      Given the buyer has ordered, and I keep its conversation
      When I re-run the buyer, but <slip>
      Then the block raises a <error> that says "<words>"
      And that asked no model, ran no tool and wrote nothing

      Examples:
        | slip                         | error                 | words                       |
        | leave out its recorder       | DivergenceError       | DecisionRecorder            |
        | run no agent                 | DivergenceError       | nothing was changed         |
        | pass it the old conversation | DivergenceError       | use a new or emptied thread |
        | open another block inside    | BusinessRuleViolation | blocks do not nest          |
        | enter the same block again   | BusinessRuleViolation | this block has been used    |

    Scenario: A call that is corrected in words cannot be carried out
      Given the buyer has ordered
      When a person corrects the text of "pick_vendor(Acme)" to "Take Globex"
      And I re-run the buyer
      Then the block raises a BusinessRuleViolation that says "correct it with arguments="
      And that asked no model, ran no tool and wrote nothing

    Scenario: A request that names the corrected reply as its history is not sent
      Given the buyer's api is "responses"
      And the buyer's openai_previous_response_id is "resp_1"
      And the buyer was told "Hello", "Bye"
      When a person corrects the text of "Noted: Hello" to "Welcome"
      And I re-run the buyer
      Then the block raises a BusinessRuleViolation that says "the provider keeps the history"
      And that took 0 model call(s) and ran nothing

    Scenario: A result that the provider produced cannot be corrected
      Given the buyer's api is "responses"
      And the buyer's model now goes through these replies
        | reply        |
        | a web search |
      And the buyer has ordered
      When a person corrects the result of "web_search(search, paper)" to "Nothing"
      And I re-run the buyer
      Then the block raises a BusinessRuleViolation that says "Correct the reply that follows instead"
      And that took 0 model call(s) and ran nothing

    Scenario: A misspelt tool is refused, with the nearest name
      Given the buyer was told "Hello"
      When I re-run the buyer with "keep": ["send_emial"], "repeat": ["get_quote"]
      Then the block raises a ValidationError that says "the nearest is 'send_email'"

    Scenario Outline: An option that cannot be used is refused
      Given the buyer was told "Hello"
      When I re-run the buyer with <options>
      Then the block raises a ValidationError that says "<words>"

      Examples:
        | options                        | words                                 |
        | "keep": "send_email"           | keep must be a set of tool names      |
        | "keep": ["a"], "repeat": ["a"] | is in both repeat and keep            |
        | "ignore": ["a", "("]           | ignore[1] is not a regular expression |

  Rule: Redaction hides a secret from the store, and not from the comparison

    Background:
      Given a service that hides card numbers

    @memory @persistent
    Scenario: A secret that the user gave is put back into results and replies, and is stored nowhere
      Given Acme now asks 4111111111111111
      And the buyer was told "Order paper on 4111111111111111"
      When I move the buyer's plan to an empty store as jsonl
      And I re-run the buyer, telling it "Order paper on 4111111111111111", "Bye"
      Then the buyer answers "Acme asks 4111111111111111. Rules: recycled only.", "Noted: Bye"
      And that took 1 model call(s) and ran nothing
      And no row, file, context, native value or export of the buyer's has "4111111111111111"

    Scenario Outline: On <framework>, each of two secrets goes back to its own place in a corrected call
      Given the buyer moves to <framework>
      And the buyer's model now goes through these replies
        | reply                                                        |
        | send_email {"text": "5555555555554444 for 4111111111111111"} |
        | Sent to 5555555555554444.                                    |
        | Sent again.                                                  |
      And the buyer was told "Swap 4111111111111111 with 5555555555554444"
      When I re-run the buyer, telling it "Swap 4111111111111111 with 5555555555554444"
      Then the buyer answers "Sent to 5555555555554444."
      And that asked no model, ran no tool and wrote nothing
      When a person corrects the arguments of "send_email([card] for [card])" to {"text": "Keep 4111111111111111"}
      And I re-run the buyer, telling it "Swap 4111111111111111 with 5555555555554444"
      Then that took 1 model call(s) and ran "send_email(Keep 4111111111111111)"
      And no row, file, context, native value or export of the buyer's has "4111111111111111"

      Examples:
        | framework     |
        | LangGraph     |
        | Pydantic AI   |
        | OpenAI Agents |

    Scenario: A secret that only a tool knew stays a placeholder, which no model gets unasked
      Given Acme now asks 4111111111111111
      And the buyer has ordered
      When I re-run the buyer
      Then the buyer answers "Acme asks [card]. Rules: recycled only."
      And that asked no model, ran no tool and wrote nothing
      When I re-run the buyer, telling it "Order paper", "Bye"
      Then the block raises a RepeatedEffectError that says "only a redacted or partial result of tool 'get_quote'"
      And that took 0 model call(s) and ran nothing
      When I re-run the buyer with "repeat": ["get_quote"]
      Then the buyer answers "Acme asks 4111111111111111. Rules: recycled only.", "Noted: Bye"
      And that took 1 model call(s) and ran "get_quote(Acme)"

    Scenario: A call that keeps its placeholder does not cost a later correction, and goes on with keep
      Given the buyer's model now goes through these replies
        | reply                                   |
        | send_email {"text": "4111111111111111"} |
        | get_quote {"name": "Acme"}              |
        | Done.                                   |
        | Changed.                                |
      And the buyer has ordered
      And a person corrects the arguments of "get_quote(Acme)" to {"name": "Initech"}
      When I re-run the buyer
      Then the block raises a BusinessRuleViolation that says "keep={'send_email'}"
      When I re-run the buyer with "keep": ["send_email"]
      Then that took 1 model call(s) and ran "get_quote(Initech)"

    Scenario: A redacted user's turn must be given in full before anything goes live
      Given the buyer was told "Use 4111111111111111"
      When I re-run the buyer, telling it "Use [card]", "Bye"
      Then the block raises a BusinessRuleViolation that says "Pass the agent the real text"
      And that took 0 model call(s) and ran nothing

    @sqlite
    Scenario: The command line stores what is typed only through the redactor, or when told to
      Given the buyer was told "Hello"
      When I type: cleveragents correct plan:1 "Use 4111111111111111" --reason Wrong --yes
      Then the command fails, saying "was recorded with a redactor"
      When I type: cleveragents correct plan:1 Hi --reason Wrong --yes --redact support.cards:missing
      Then the command fails, saying "--redact cannot load"
      When I type: cleveragents correct plan:1 Hi --reason 4111111111111111 --yes --redact support.cards:hide_cards
      Then no row, file, context, native value or export of the buyer's has "4111111111111111"
      When I type: cleveragents correct plan:2 "Use 5555555555554444" --reason Wrong --yes --as-typed
      And I replay the buyer
      Then the buyer answers "Use 5555555555554444"

    Scenario Outline: Another secret is another request
      Given the buyer's model now goes through these replies
        | reply  |
        | First  |
        | Second |
      And the buyer was told "Use 4111111111111111", "Use 5555555555554444"
      When I replay the buyer, telling it <turns>
      Then the block raises a DivergenceError that says "in text that was redacted"

      Examples:
        | turns                                          |
        | "Use 4000000000000002", "Use 5555555555554444" |
        | "Use 4111111111111111", "Use 4111111111111111" |

    Scenario: A changed secret in the history makes every later request new
      Given the buyer's model now goes through these replies
        | reply        |
        | Thanks       |
        | It is a Visa |
        | Thanks       |
        | It is not    |
      And the buyer was told "Use 4111111111111111", "Which kind is it?"
      When I re-run the buyer, telling it "Use 5555555555554444", "Which kind is it?"
      Then the buyer answers "Thanks", "It is not"
      When I replay the buyer, telling it "Use 5555555555554444", "Which kind is it?"
      Then the buyer answers "Thanks", "It is not"

    Scenario: A clock beside a secret can be ignored
      Given the buyer's system is "It is 09:15. Pay with 4111111111111111."
      And the buyer was told "Hello"
      When the buyer's system is "It is 17:40. Pay with 4111111111111111."
      And I replay the buyer with "ignore": ["\\d\\d:\\d\\d"]
      Then the buyer answers "Noted: Hello"
