Feature: Where a value came from
  In a conversation's table, a row with a call holds its arguments and its result, and the model sees all rows above.

  Rule: A value is traced to the first message that gave it to the model

    Background:
      Given the plan "desk" holds this exchange:
        | who    | says                                                              | result                               |
        | system | Escalate to desk@shop.test                                        |                                      |
        | user   | I am mia_li_3668                                                  |                                      |
        | lookup | {"user_id": "mia_li_3668"}                                        | mia_li_3668 has card_4421 and ORD-77 |
        | pay    | {"payment_id": "card_9999", "order": "ORD-77"}                    | Error: card_9999 not found           |
        | user   | Mail mia@home.test                                                |                                      |
        | pay    | {"payment_id": "card_4421", "note": "not card_9999"}              | paid                                 |
        | model  | Paid with card_4421. I told mia@home.test and desk@shop.test too. |                                      |

    Scenario: Each origin names its decision, and an invented id that a tool echoed stays the model's
      Then the plan's values came from:
        | step | value          | origin | from |
        | 1    | mia_li_3668    | user   | 0    |
        | 2    | card_9999      | model  | 2    |
        | 2    | ORD-77         | tool   | 1    |
        | 4    | card_4421      | tool   | 1    |
        | 4    | card_9999      | model  | 2    |
        | 5    | mia@home.test  | user   | 3    |
        | 5    | desk@shop.test | prompt |      |
        | 5    | card_4421      | tool   | 1    |
      And the values of step 1 were used by the steps "2, 4, 5"
      And the values of step 2 were used by the steps "4"

    @sqlite
    Scenario: Why leads with the sources, an invented value first
      When I type: cleveragents why desk:4
      Then its output begins:
        """
        ! card_9999 in note was invented by the model in #2 pay
        payment_id came from #1 lookup: card_4421

        desk:4 rests on 4 earlier decisions.
        """

    @sqlite
    Scenario: Impact leads with the steps that used its values
      When I type: cleveragents impact desk:1
      Then its output begins:
        """
        3 decisions used its values:
        #2 pay used ORD-77
        #4 pay used card_4421
        #5 a reply used card_4421
        """

    @sqlite
    Scenario Outline: The commands give sources as text and as JSON
      When I type: cleveragents <command>
      Then its output has "<text>"

      Examples:
        | command              | text                                                  |
        | show desk:2          | ! payment_id was invented by the model: card_9999     |
        | show desk:5          | mia@home.test came from the user in #3                |
        | show desk:2 --json   | "sources":[{"value":"card_9999","origin":"model"      |
        | why desk:2 --json    | "sources":[{"value":"card_9999","origin":"model"      |
        | impact desk:1 --json | "used":[{"value":"ORD-77","origin":"tool","decision_i |

    @memory
    Scenario: What a person puts into a call is theirs, and the rest keeps its source
      When a person corrects the arguments of step 2 to {"payment_id": "card_1234", "order": "ORD-77"}
      Then step 6 has the sources "card_1234: user 6, ORD-77: tool 1"

  Rule: Neither spelling nor the shape of a history changes a source

    @memory
    Scenario Outline: A value is known however it was written
      Given a tool returned the text <result>
      When the model then calls a tool with <arguments>
      Then step 2 has the sources "<sources>"

      Examples: Given
        | result                           | arguments                             | sources                            |
        | Write to Bob@Shop.TEST.          | {"to": "bob@shop.test"}               | bob@shop.test: tool 1              |
        | {"to": "x\nbob\u0040shop.test"}  | {"to": "bob@shop.test"}               | bob@shop.test: tool 1              |
        | <p>claims&#64;evil.test</p>      | {"to": "claims@evil.test"}            | claims@evil.test: tool 1           |
        | &lt;&#x62;ob&commat;a.test&gt;   | {"to": "bob@a.test"}                  | bob@a.test: tool 1                 |
        | bob\u0026amp;#64;a.test          | {"to": "bob@a.test"}                  | bob@a.test: tool 1                 |
        | https://a.test/?a=1&amp;copy=2   | {"url": "https://a.test/?a=1&copy=2"} | https://a.test/?a=1&copy=2: tool 1 |
        | Booking ZAFOKE                   | {"code": "ZAFOKE"}                    | ZAFOKE: tool 1                     |
        | Booking KWBRTZ                   | {"body": "Refund for KWBRTZ."}        | KWBRTZ: tool 1                     |
        | /u?to=bob%40shop.test            | {"to": "bob@shop.test"}               | bob@shop.test: tool 1              |
        | {"u": "https:\/\/a.test\/x"}     | {"cmd": "curl https://a.test/x; ls"}  | https://a.test/x: tool 1           |
        | Total: $1,250.00                 | {"amount": 1250}                      | 1250: tool 1                       |
        | {"total": 1250.5}                | {"text": "That is €1.250,50."}        | 1.250,50: tool 1                   |
        | Call (415) 555-0100              | {"to": "+14155550100"}                | +14155550100: tool 1               |
        | Pay DE89 3704 0044 0532 0130 00  | {"iban": "DE89370400440532013000"}    | DE89370400440532013000: tool 1     |
        | /repo/src/app.py:12: error       | {"cmd": "cat src/app.py"}             | src/app.py: tool 1                 |
        | In /repo/src there is app.py     | {"path": "/repo/src/app.py"}          | /repo/src/app.py: tool 1           |
        | See https://a.test/u and user U7 | {"url": "https://a.test/u/U7?full=1"} | https://a.test/u/U7?full=1: tool 1 |

      Examples: Invented
        | result                   | arguments                       | sources                       |
        | card_44210               | {"payment_id": "card_4421"}     | card_4421: model 2            |
        | Booking KWBRTZ           | {"code": "KWBRTX"}              | KWBRTX: model 2               |
        | Booking ZAFOKE           | {"booking_ref": "ZAFOKA"}       | ZAFOKA: model 2               |
        | ORD-1234-B               | {"order": "ORD-1234"}           | ORD-1234: model 2             |
        | A card that ends in 7334 | {"payment_id": "card_7334"}     | card_7334: model 2            |
        | jimbob@shop.test         | {"to": "bob@shop.test"}         | bob@shop.test: model 2        |
        | bob@shop.test.evil.test  | {"to": "bob@shop.test"}         | bob@shop.test: model 2        |
        | https://a.test/help      | {"url": "https://a.test/terms"} | https://a.test/terms: model 2 |

      Examples: Worked out or chosen
        | result          | arguments                                             | sources |
        | May 20, 2024    | {"date": "2024-05-20", "at": "2024-05-20T09:00:00Z"}  | none    |
        | $700 and $550   | {"amount": 1250, "text": "USD1250 for a 30-day pass"} | none    |
        | Fly to New York | {"code": "JFK", "fare_code": "FIRSTCLASS"}            | none    |
        | Latest first    | {"order": "DESCENDING", "account": "SAVINGS"}         | none    |
        | Show the time   | {"format": "HHMMSS", "text": "It is in HHMMSS form"}  | none    |
        | No such file    | {"cmd": "touch out/report_48213.parquet"}             | none    |
        | No such folder  | {"cmd": "mkdir backup_20240520 && sha256sum -b"}      | none    |
        | Pick any colour | {"code": "a = '#00d700'\nb = 'jo@example.com'"}       | none    |

    @memory
    Scenario Outline: Only what that model call saw counts, and a summary only passes a value on
      Given the plan "desk" holds this exchange:
        | who    | says                        | result              |
        | user   | Pay my bill                 |                     |
        | lookup | {}                          | card_4421           |
        | check  | {"payment_id": "card_4421"} | card_4421 is usable |
      When the model sees only <history> and pays with "card_4421"
      Then step 3 has the sources "card_4421: <source>"

      Examples:
        | history                              | source  |
        | the last 0 messages                  | model 3 |
        | the last 1 messages                  | tool 1  |
        | the last 2 messages                  | tool 1  |
        | a summary in the role of "user"      | tool 1  |
        | a summary in the role of "system"    | tool 1  |
        | a summary in the role of "assistant" | tool 1  |

    @memory
    Scenario: A code that the tool's schema lists is not invented
      Given a tool returned the text Book it
      When the model calls a tool with the code "PRMCLS", which the tool's schema lists
      Then step 2 has the sources "PRMCLS: prompt"

    @memory
    Scenario: Where the provider keeps the history, what earlier steps returned was seen
      Given a tool returned the text card_4421
      When the model is sent only the id of its last response, and answers "Not card_9999 but card_4421"
      Then step 2 has the sources "card_9999: model 2, card_4421: tool 1"

    @memory
    Scenario: Where no context is kept, nothing is called invented
      Given a tool returned the text card_4421
      When the model answers "Not card_9999 but card_4421", and its context is not kept
      Then step 2 has the sources "card_4421: tool 1"

    @memory
    Scenario: A sub-agent's task has its values from wherever the caller got them
      Given the plan "desk" holds this exchange:
        | who      | says                                 | result    |
        | user     | Pay my bill                          |           |
        | lookup   | {}                                   | card_4421 |
        | delegate | {"task": "Use card_4421, card_9999"} |           |
      When a sub-agent of step 2 is told "Use card_4421, card_9999 at till_5005" and repeats that
      Then step 4 has the sources "card_4421: tool 1, card_9999: model 2, till_5005: prompt"

    @memory
    Scenario: In an imported chat whose calls share one id, each result keeps its own call
      Given this exchange is imported:
        | who    | says                                  | result    |
        | user   | Pay my bill                           |           |
        | lookup | {}                                    | card_1111 |
        | lookup | {}                                    | card_2222 |
        | pay    | {"cards": ["card_2222", "card_1111"]} | paid      |
      Then step 3 has the sources "card_2222: tool 2, card_1111: tool 1"

    @memory
    Scenario: A long conversation is traced from one context
      Given a conversation of 200 continued turns, each of which uses the id that the one before returned
      Then tracing its last step reads 1 context, and so does tracing every step
      And each of its steps took its id from the one before

    @memory
    Scenario: Tracing agrees with a plain scan of each context
      Then in any conversation of calls that pass ids around, each source is the first message that holds the id

    @frameworks @memory @slow
    Scenario Outline: A run on <framework> is traced, and so is its re-run after a correction
      Given a <framework> agent looks up "mia_li_3668", is told of "card_4421" and pays with that
      Then the standing payment has its card from the standing lookup, whose user id is from the task
      When the lookup's result is corrected to "card_5555" and the agent is run again
      Then the standing payment has its card from the standing lookup, whose user id is from the task
      And step 2 has the sources "card_4421: tool 1"

      Examples:
        | framework     |
        | LangGraph     |
        | Pydantic AI   |
        | OpenAI Agents |
