@memory @persistent
Feature: Erase a text wherever it is stored
  "Is stored nowhere" is checked by decoding every entry, context, native value, label, chunk and large value.

  Rule: The text goes, and the history stands

    Background:
      Given "noise" stands for 20000 characters of noise
      And I record "a" with question "Who is ada@example.com?", context [<noise>, "I am ada@example.com"] and native {"to": "ada@example.com"}
      And I record "b" with context [<noise>, "I am ada@example.com", "and bob@example.com"] and metadata {"ada@example.com": 1, "bob@example.com": 2}
      And I record "c" with context [<noise>]
      And I record "d" with question "Mail ada@example.com?" and actor "ada@example.com"
      And I record an outcome for "c" with success true and result [<noise>, "ada@example.com"]
      And I record "e" with context [<noise>]
      And the plan has the label "from ada@example.com" with the value "ada@example.com" to erase
      And I keep the plan's head as "head"

    Scenario: Every place is changed, also for a service that had read the plan
      Given the search index is up to date, and another service has read every decision
      When I erase the text "ada@example.com"
      Then the erasure names "a, b, c, d"
      And "ada@example.com" is stored nowhere
      And that other service sees no "ada@example.com", and searching finds "a, d" by "erased" and nothing by "ada"
      And "a" has question "Who is [erased]?"
      And "c" has outcome.result [<noise>, "[erased]"] and outcome.is_altered true
      And the context of "b" is [<noise>, "I am [erased]", "and bob@example.com"]
      And the context of "e" is [<noise>]
      And none of the hashes of "a, b, d" from before the erasure is stored
      And the history verifies against <head>, and reports "a, b, c, d" as rewritten

    Scenario: A preview, a refusal and a second try change nothing
      When I erase the text "ada@example.com" with dry_run true
      Then the erasure names "a, b, c, d"
      And the plan's head is <head>
      And each of these attempts is refused and changes nothing:
        | attempt                                          | error           | naming      |
        | erase the text " "                               | ValidationError | text        |
        | erase the text "ada" with replacement "was ada"  | ValidationError | replacement |
      When I erase the text "ada@example.com"
      And I keep the plan's head as "erased"
      And I erase the text "ada@example.com"
      Then the erasure names ""
      And the plan's head is <erased>

    Scenario: It lasts through another erasure, deletes, and an older export
      Given I keep an export from before the erasure
      When I erase the text "ada@example.com"
      And I erase the text "bob@example.com"
      And I remove the snapshot of "b"
      And I delete "a"
      And I erase the text "Mail"
      And I import the export from before the erasure
      Then "ada@example.com" is stored nowhere
      And "b" has metadata {"[erased]": 1, "[erased]#2": 2}
      And the history verifies against <head>, and reports "a, b, c, d" as rewritten
      And an export of the erased plan verifies against <head> in another store

    Scenario: A replacement is on record until it is erased in turn
      When I erase the text "ada@example.com" with replacement "eve@example.com"
      Then verifying against <head> leaves "a, b, c, d" uncovered, with the replacements ["eve@example.com"]
      When I keep the plan's head as "later"
      Then verifying against <later> leaves "" uncovered, with the replacements ["eve@example.com"]
      When I erase the text "eve" with replacement "x"
      Then "eve@" is stored nowhere
      And verifying against <later> leaves "a, b, c, d" uncovered, with the replacements ["x@example.com", "x"]
      And an export of the erased plan verifies against <head> in another store

    Scenario: An erasure that was cut short is finished by running it again
      Given I record "later" with plan_id "second" and question "Is it ada@example.com?"
      When the erasure of "ada@example.com" is interrupted after its first plan
      And I erase the text "ada@example.com"
      Then the erasure names "later"
      And "ada@example.com" is stored nowhere

    Scenario: What is recorded while the plan is being searched is erased too
      When "late" is recorded with "ada@example.com" just before the erasure of that text takes its lock
      Then the erasure names "a, b, c, d, late"
      And "ada@example.com" is stored nowhere

    @sqlite
    Scenario: The text leaves the file
      When I erase the text "ada@example.com"
      Then the database's files no longer hold "ada@example.com"

    @sqlite
    Scenario Outline: An erasure is no cover for <tampering>
      When I erase the text "ada@example.com"
      And someone edits the entries with "<edit>"
      Then one of the problems that verifying finds mentions "<problem>"
      And erasing "example" is refused as damage, and verifying still fails

      Examples:
        | tampering          | edit                                               | problem                 |
        | a later edit       | SET body = replace(body, 'Who', 'Why')             | edited after a text     |
        | hiding its record  | SET body = '[]' WHERE kind = 6                     | no erasure is on record |

  Rule: It is found however it is spelled, and nothing else is harmed

    @memory
    Scenario: Spellings
      Then erasing from a result gives:
        | text       | result                                       | becomes                                        |
        | zoë@x.io   | "{\"to\": \"zo\\u00EB@x.io\"}"               | "{\"to\": \"[erased]\"}"                       |
        | zoë@x.io   | "Sent: \"{\\\"to\\\": \\\"zo\\\\u00eb@x.io"  | "Sent: \"{\\\"to\\\": \\\"[erased]"            |
        | zoë@x.io   | "got b'zo\\xc3\\xab@x.io'"                   | "got b'[erased]'"                              |
        | zoë@x.io   | "https://x.io/?to=zo%C3%AB%40x.io&a=1"       | "https://x.io/?to=[erased]&a=1"                |
        | zoë@x.io   | "dG8gem/Dq0B4Lmlv"                           | "dG8gW2VyYXNlZF0="                             |
        | O'Neil     | "{'name': 'O\\'Neil'}"                       | "{'name': '[erased]'}"                         |
        | zoë@x.io   | "<b>zo&euml;&#64;x.io</b> zo&#xEB;&commat;x&#046;io" | "<b>[erased]</b> [erased]" |
        | A&B        | "A&amp;B, A&amp;amp;B, A&#38;B, A&amp;C"     | "[erased], [erased], [erased], A&amp;C"        |
        | O'Neil     | "O&#39;Neil O&amp;#x27;Neil O&#390;Neil"     | "[erased] [erased] O&#390;Neil"                |
        | 5550123    | {"phone": 5550123, "n": 555}                 | {"phone": "[erased]", "n": 555}                |
        | 5550123    | "{\"phone\": 5550123}"                       | "{\"phone\": \"[erased]\"}"                    |
        | nick       | "[\"a\\nick\"]"                              | "[\"a\\nick\"]"                                |
        | true       | {"ok": true, "said": "true"}                 | {"ok": true, "said": "[erased]"}               |
        | ,          | ["a,b", "[1, 2]"]                            | ["a[erased]b", "[1, 2]"]                       |

    @memory
    Scenario: Whole words
      Then erasing whole words from a result gives:
        | text    | result                                  | becomes                                           |
        | Mia     | "Mia, Miami, LaMia, Mia's, Mia_Li"      | "[erased], Miami, LaMia, [erased]'s, [erased]_Li" |
        | Mia     | "Hi\\nMia ?q=to%20Mia &quot;Mia&quot;"  | "Hi\\n[erased] ?q=to%20[erased] &quot;[erased]&quot;" |
        | Zo      | "Zoë Zo\\u00eb Zo%C3%AB Zo&euml; Zo"    | "Zoë Zo\\u00eb Zo%C3%AB Zo&euml; [erased]"        |
        | 5550123 | [5550123, 15550123]                     | ["[erased]", 15550123]                            |

    Scenario: A name is erased only from the plans with a label
      Given I record "hers" with question "Fly Mia to Miami?"
      And the plan has the label "user" with the value "li" to erase
      And I record "other" with plan_id "second" and question "Is it Mia.Kim@x.io?"
      Then a preview of erasing "Mia" finds the words [["Mia", "Miami"], ["Mia.Kim@x.io"]]
      When I erase the text "Mia" with labels {"user": "li"} and whole_word true
      Then the erasure names "hers"
      And "hers" has question "Fly [erased] to Miami?"

    @memory
    Scenario Outline: Nothing is left of it in what <source> wrote, wherever a label cuts it
      Then erasing a secret from what <source> wrote leaves no piece of it

      Examples:
        | source            |
        | a Conversation    |
        | the chat importer |
        | the ATIF importer |

      @frameworks
      Examples:
        | source        |
        | LangGraph     |
        | Pydantic AI   |
        | OpenAI Agents |

    @memory
    Scenario: A text that looks like the library's own words leaves those alone
      Then erasing each of "tool, role, user, 0, model, response" from a conversation keeps its shape

    @memory
    Scenario: Any plan comes out as plain replacement would leave it
      Then for any contexts, results and deletes, erasing agrees with replacing the text in each value

    @persistent
    Scenario: A database of format 1
      Given the store is a database of format 1
      Then a word can be erased from each old plan, and the old heads verify

    @memory
    Scenario: A plan's id cannot change
      Given I record "a" with plan_id "for ada" and question "ada?"
      Then erasing "ada" warns "The id of plan 'for [erased]' holds the text"

  Rule: Effects stay guarded, and the replacement is not passed on

    Scenario: An irreversible step with the text in its key and arguments
      Given a plan of these steps:
        | step     | calls | input | irreversible |
        | quote    | quote | Acme  |              |
        | mail ada | email | ada   | yes          |
      And the plan has been run
      When I erase the text "ada"
      Then no fingerprint of the key or the arguments of the second step is left
      When I try to run the plan
      Then the run fails with a RepeatedEffectError naming "erased from the key"
      When I delete the second step and erase the text "ai"
      And I try to run the plan
      Then the run fails with a RepeatedEffectError
      When I run the plan with repeat ["mail ada"]
      And I run the plan
      Then the shop has just called "email"

    Scenario: A plain function with the text only in its result is still known for the same work
      Given an irreversible step has fetched the address "ada@example.com"
      When I erase the text "ada@example.com"
      Then that step keeps its fingerprints
      And running it again reuses it and fetches nothing

    @memory @slow @frameworks
    Scenario Outline: A re-run after <part> is erased
      Given a buyer on Pydantic AI
      And the buyer has ordered
      When I erase the text "<text>"
      And I re-run the buyer<how>
      Then the block raises a <error> that says "<words>"
      And that took <calls> model call(s) and ran nothing

      Examples:
        | part            | text        | how                               | error                 | words                      | calls |
        | the user's turn | Order       | , telling it "Order paper"        | RepeatedEffectError   | would run a second time    | 2     |
        | an argument     | wording     | , telling it "Order paper", "Bye" | BusinessRuleViolation | only a redacted form       | 0     |
        | a result        | asks 100    | , telling it "Order paper", "Bye" | RepeatedEffectError   | redacted or partial result | 0     |
        | a tool's name   | pick_vendor |                                   | RepeatedEffectError   | may have run before        | 1     |

    @memory @slow @frameworks
    Scenario: An erased user's turn is not sent to the model
      Given a buyer on Pydantic AI
      And the buyer was told "Call ada"
      When I erase the text "ada"
      And I re-run the buyer, telling it "Call [erased]", "Bye"
      Then the block raises a BusinessRuleViolation that says "Pass the agent the real text"
      And that took 0 model call(s) and ran nothing

    @memory @slow @frameworks
    Scenario: A text that redaction kept out loses its fingerprints, and no other does
      Given a service that hides card numbers
      And a buyer on Pydantic AI
      And the buyer was told "Use 4111111111111111"
      And an irreversible step has charged each of the cards "4111111111111111, 5555555555554444"
      When I erase the text "4111111111111111"
      Then no fingerprint of the buyer's secrets or of the first charge is left
      And charging "4111111111111111" again is refused, and charging "5555555555554444" is reused

  Rule: The command

    Background:
      Given the shop plan, in which a payment rests on a choice of vendor

    @sqlite
    Scenario: It previews and asks
      When I answer "n" to: cleveragents erase Acme
      Then its output has "This erases it for good from 2 decisions in 1 plan:"
      And the shop plan is as it was
      When I answer "y" to: cleveragents erase Acme
      Then its output has "Erased it from 2 decisions in 1 plan."
      And the database's files no longer hold "Acme"
      When I type: cleveragents verify shop
      Then its output has "An erasure is on record as putting '[erased]' into 2 decisions"

    @sqlite
    Scenario: The prompt shows the words that would be spoiled
      When I answer "n" to: cleveragents erase Acm
      Then its output has "- 'Acme': 1 plan"
      When I type: cleveragents erase Acm --whole-word --yes
      Then its output has "No decision or label holds that text."
      When I type: cleveragents erase Acme --label user=nobody --yes
      Then its exit status is 1
      And the shop plan is as it was

    @sqlite
    Scenario: The text can come from standard input
      When I answer "Globex" to: cleveragents erase --yes --json
      Then its output has "01ARZ3NDEKTSV4RRFFQ69G5BAV"
      And the database's files no longer hold "Globex"

    @sqlite
    Scenario: A verdict says what an older head no longer covers
      Given I save the output of "cleveragents head --all" as "heads.json"
      When I type: cleveragents verify --heads heads.json
      Then its output has "1 as at the saved head, 0 with content erased since, 0 failed."
      When I type: cleveragents erase Acme --replacement Initech --yes
      And I type: cleveragents verify --heads heads.json
      Then its output has "but NOT all that the given head"
      And its output has "That head does not cover the present content of 2 decisions: #1, #2."
      And its output has "An erasure is on record as putting 'Initech' into 2 decisions: #1, #2."
      When I type: cleveragents delete shop:0 --yes
      And I type: cleveragents verify --heads heads.json
      Then its output has "Since that head, the content or context was deleted of 1 decision"
      When I type: cleveragents delete --plan shop --yes
      And I type: cleveragents verify --heads heads.json
      Then its output has "Plan 'shop' FAILED verification"
      And its exit status is 1

    @sqlite
    Scenario Outline: A rewritten decision is marked by <command>
      When I type: cleveragents erase Acme --replacement Initech --yes
      And I type: cleveragents <command>
      Then its output has "[rewritten by erasure]"

      Examples:
        | command     |
        | tree shop   |
        | log shop    |
        | why shop:1  |
        | show shop:1 |

    @sqlite
    Scenario: The report's verdict counts the rewritten decisions
      When I type: cleveragents erase Acme --replacement Initech --yes
      And I type: cleveragents report shop -o shop.html
      Then the written page "shop.html" says "Chain verified; 2 rewritten by erasure"
