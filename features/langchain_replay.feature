@frameworks @memory
Feature: A LangChain or LangGraph run is replayed, and a corrected step is redone
  The programs are in support/frameworks/langchain_errands.py. Their real clients talk to a scripted provider, which
  thinks, searches the web where its API can, makes the calls that the user lists, and answers with their results.

  Scenario Outline: A run is replayed however it was recorded, and a corrected call is all that runs again
    Given a LangChain <program> that runs errands over <api>
    And the errands are run by <recorded by>
    And it was sent on the errand "quote acme, email boss"
    When the errands are run by <replayed by>
    And the errands are replayed
    Then the errands went as before, with no request and no tool
    When the errand's call "quote acme" is corrected to "zeta"
    And the errands are re-run
    Then the errands end in "quote:zeta + email:boss"
    And that took 1 requests to the model, and ran quote zeta
    And the last request of the errands holds "<kept>" and not ""acme""
    And the errands' plan is that of a fresh run, and replays

    Examples:
      | program                       | api       | recorded by | replayed by | kept       |
      | agent                         | chat      | invoke      | astream     | email:boss |
      | agent                         | responses | stream      | ainvoke     | c2lnbmVk   |
      | agent                         | messages  | astream     | invoke      | c2lnbmVk   |
      | graph                         | messages  | ainvoke     | stream      | c2lnbmVk   |
      | streaming graph               | responses | invoke      | invoke      | c2lnbmVk   |
      | graph that calls tools itself | chat      | invoke      | ainvoke     | email:boss |
      | functional workflow           | chat      | invoke      | invoke      | email:boss |

  Scenario: A replayed stream says the reply once
    Given a LangChain agent that runs errands over chat
    And it was sent on the errand "quote acme"
    When the errands are run by stream
    And the errands are replayed
    Then the errands' stream said "quote:acme"

  Scenario Outline: A result, a reply or a user's turn is corrected in a thread of two turns
    Given a LangChain agent that runs errands over <api>
    And it was sent on the errand "quote acme"
    And it was sent on the errand "email boss"
    When the errand's <part> "<old>" is corrected to "<new>"
    And the errands are re-run with repeat for <repeat>
    Then the errands end in "<answer>"
    And that took <requests> requests to the model, and ran <ran>
    And the errands' plan is that of a fresh run, and replays

    Examples:
      | api       | part   | old        | new        | repeat  | answer                  | requests | ran        |
      | chat      | result | quote acme | sold out   | nothing | sold out + email:boss   | 3        | nothing    |
      | responses | reply  | quote:acme | Ask later. | nothing | quote:acme + email:boss | 2        | nothing    |
      | messages  | wish   | quote acme | quote zeta | quote   | quote:zeta + email:boss | 4        | quote zeta |

  Scenario: A letter that is worded anew is not sent twice, although the graph shows tools' errors to the model
    Given a LangChain graph that runs errands over chat
    And it was sent on the errand "quote acme; write boss"
    When the errand's call "quote acme" is corrected to "zeta"
    And the errands are re-run
    Then the errands are stopped by a RepeatedEffectError that says "keep={'write'}"
    And that took 1 requests to the model, and ran quote zeta
    When the errands are re-run with keep for write
    Then the errands end in "quote:zeta + write:boss 2"
    And that took 1 requests to the model, and ran nothing

  Scenario Outline: The model is told again just what it was told of <what>
    Given a LangChain <program> that runs errands over chat
    And it was sent on the errand "<errand>"
    When the errands are run by <mode>
    And the errands are replayed
    Then the errands went as before, with no request and no tool

    Examples:
      | what                          | program                       | errand                  | mode    |
      | an error, caught or handled   | graph                         | ring acme, knock acme   | invoke  |
      | an error that was tried again | retrying agent                | ring acme               | ainvoke |
      | data that did not fit         | agent                         | count acme, parse acme  | invoke  |
      | a tool that does not exist    | agent                         | guess acme              | invoke  |
      | arguments that were cut short | graph                         | quote acme, garble acme | stream  |
      | objects that the graph prints | graph that calls tools itself | offer a, pack b, sign c | invoke  |

  Scenario: A tool's state update and artifact come back as the objects that they were
    Given a LangChain agent that runs errands over chat
    And it was sent on the errand "quote acme; choose acme"
    When the errand's result "quote acme" is corrected to "sold out"
    And the errands are re-run
    Then the errands end in "sold out + choose:acme"
    And that took 2 requests to the model, and ran nothing
    And the errands' state holds the offer of acme as an object

  Scenario: A tool's artifact comes back
    Given a LangChain agent that runs errands over chat
    And it was sent on the errand "look acme"
    When the errands are replayed
    Then the errands' tool message holds the document "Terms"

  Scenario: A handoff passes on the corrected history, and not the recorded one
    Given a LangChain team that runs errands over chat
    And it was sent on the errand "quote acme; transfer back; email boss"
    When the errands are replayed
    Then the errands went as before, with no request and no tool
    When the errand's call "quote acme" is corrected to "zeta"
    And the errands are re-run
    Then the errands end in "quote:zeta + transfer:back + email:boss"
    And that took 3 requests to the model, and ran quote zeta
    And the errands' plan is that of a fresh run, and replays

  Scenario Outline: A sub-agent is entered only for a correction beneath it
    Given a LangChain agent that runs errands over chat
    And the errands are run by <mode>
    And it was sent on the errand "email boss; delegate quote acme"
    When the errand's call "<call>" is corrected to "zeta"
    And the errands are re-run with repeat for <repeat>
    Then the errands end in "<answer>"
    And that took 2 requests to the model, and ran <ran>
    And the errands' plan is that of a fresh run, and replays

    Examples:
      | mode    | call       | repeat  | answer                  | ran        |
      | invoke  | email boss | nothing | email:zeta + quote:acme | email zeta |
      | ainvoke | quote acme | nothing | email:boss + quote:zeta | quote zeta |

  Scenario Outline: A run that waited for a person waits again
    Given a LangChain <program> that runs errands over chat
    And at the errands' pauses a person says: <answers>
    And it was sent on the errand "quote zinc; <errand>"
    When the errands are replayed
    Then the errands went as before, with no request and no tool
    When the errands are re-run
    Then the errands went as before, with no request and no tool
    When the errand's result "quote zinc" is corrected to "sold out"
    And the errands are re-run
    Then that took 2 requests to the model, and ran nothing
    And the errands' plan is that of a fresh run, and replays

    Examples:
      | program        | errand            | answers  |
      | reviewed agent | pay acme          | approve  |
      | reviewed agent | pay acme          | edit     |
      | reviewed agent | pay acme          | reject   |
      | agent          | confirm acme      | yes, yes |
      | graph          | confirm acme      | yes, yes |
      | agent          | delegate pay acme | approve  |

  Scenario: A plan that ends at a tool's question is replayed up to it, and a re-run goes on
    Given a LangChain agent that runs errands over chat
    And at the errands' pauses a person says: yes
    And it was sent on the errand "confirm acme"
    When the errands are replayed
    Then the errands end in "(paused)"
    And the errands asked the person: Sure of acme?, Really?
    When at the errands' pauses a person says: yes, no
    And the errands are re-run
    Then that took 1 requests to the model, and ran confirm acme yes no

  Scenario: Another answer to a tool's question never gets the old result
    Given a LangChain agent that runs errands over chat
    And at the errands' pauses a person says: yes, yes
    And it was sent on the errand "confirm acme"
    When at the errands' pauses a person says: yes, no
    And the errands are replayed
    Then the errands are stopped by a DivergenceError that says "got another answer"
    When the errands are re-run with keep for confirm
    Then the errands are stopped by a RepeatedEffectError that says "repeat={'confirm'}"
    And that took 0 requests to the model, and ran nothing
    When the errands are re-run with repeat for confirm
    Then the errands end in "confirm:acme yes no"
    And that took 1 requests to the model, and ran confirm acme yes no
    And the errands' plan is that of a fresh run, and replays

  Scenario: A thread carries on from the corrected run, in the same plan
    Given a LangChain agent that runs errands over chat
    And it was sent on the errand "quote acme"
    When the errand's call "quote acme" is corrected to "zeta"
    And the errands are re-run
    And it is sent on the errand "email boss"
    Then the errands end in "quote:zeta + email:boss"
    And that took 2 requests to the model, and ran email boss
    And the errands' plan is that of a fresh run, and replays

  Scenario Outline: A re-run stops at an approval, which is given after the block
    Given a LangChain reviewed agent that runs errands over chat
    And at the errands' pauses a person says: <before>
    And it was sent on the errand "quote acme; pay shop"
    When the errand's call "quote acme" is corrected to "zeta"
    And at the errands' pauses a person says: nothing
    And the errands are re-run
    Then the errands end in "(paused)"
    When outside the block the errands' reviewer says approve
    Then the errands end in "quote:zeta + pay:shop"
    And that took 1 requests to the model, and ran pay shop
    And the errands' plan is that of a fresh run, and replays

    Examples:
      | before  |
      | nothing |
      | reject  |

  Scenario: A call that a re-run refused does not run when the thread is resumed outside a block
    Given a LangChain agent that runs errands over chat
    And it was sent on the errand "pay acme"
    When the errand's wish "pay acme" is corrected to "pay zeta"
    And the errands are re-run
    Then the errands are stopped by a RepeatedEffectError that says "[plan:1] did"
    When the errands' thread is resumed outside a block
    Then the errands are stopped by a RepeatedEffectError that says "a re-run stopped before this call"
    And that took 0 requests to the model, and ran nothing

  Scenario: The approval of a corrected call is a new answer
    Given a LangChain reviewed agent that runs errands over chat
    And at the errands' pauses a person says: approve
    And it was sent on the errand "pay acme"
    When the errand's call "pay acme" is corrected to "zeta"
    And the errands are re-run
    Then the errands end in "pay:zeta"
    And the errands' standing approval is not marked as reused

  Scenario: A re-run that changes nothing leaves a waiting thread ready for its approval
    Given a LangChain reviewed agent that runs errands over chat
    And it was sent on the errand "pay shop"
    When the errands are re-run
    And outside the block the errands' reviewer says approve
    Then that took 1 requests to the model, and ran pay shop
    And the errands' plan is that of a fresh run, and replays

  Scenario: A run that died is resumed
    Given a LangChain agent that runs errands over chat
    And its process died before request 2 of the errand "quote acme; email boss"
    When the errands are re-run
    Then the errands end in "quote:acme + email:boss"
    And that took 2 requests to the model, and ran email boss
    And the errands' plan is that of a fresh run, and replays

  Scenario: What was redacted is replayed as it was stored, and never sent on
    Given a LangChain agent that runs errands over chat
    And the errands' record hides "quote:acme"
    And it was sent on the errand "quote acme; email boss"
    When the errands are replayed
    Then the errands end in "[hidden] + email:boss"
    When the errand's call "email boss" is corrected to "zeta"
    And the errands are re-run
    Then the errands are stopped by a RepeatedEffectError that says "repeat={'quote'}"
    When the errands are re-run with repeat for quote
    Then the errands end in "quote:acme + email:zeta"

  Scenario Outline: A chain is answered from the record, with <chain>
    Given a LangChain chain of <chain>, which answered '<reply>' by <recorded by>
    Then a replay of the chain by <replayed by> names "acme" with no request
    When the chain's reply is corrected to '<corrected>'
    Then a re-run of the chain by <recorded by> names "zeta" with no request

    Examples:
      | chain                            | recorded by | replayed by | reply                          | corrected                      |
      | a model with its own cache       | invoke      | astream     | acme                           | zeta                           |
      | a model with cache=False         | stream      | ainvoke     | acme                           | zeta                           |
      | a model that cannot stream       | astream     | stream      | acme                           | zeta                           |
      | a plain LLM                      | invoke      | ainvoke     | acme                           | zeta                           |
      | a fallback for rate limits       | invoke      | stream      | acme                           | zeta                           |
      | structured output over chat      | invoke      | stream      | {"vendor": "acme", "price": 3} | {"vendor": "zeta", "price": 3} |
      | structured output over responses | ainvoke     | stream      | {"vendor": "acme", "price": 3} | {"vendor": "zeta", "price": 3} |
      | structured output over messages  | ainvoke     | invoke      | {"vendor": "acme", "price": 3} | {"vendor": "zeta", "price": 3} |

  Scenario Outline: Nothing goes live where a block cannot answer
    Given a LangChain <program> that runs errands over chat
    And it was sent on the errand "<errand>"
    When the errands are <run>
    Then the errands are stopped by a DivergenceError that says "<words>"
    And that took 0 requests to the model, and ran nothing

    Examples:
      | program                       | errand       | run                                                        | words                    |
      | agent                         | quote acme   | re-run without their recorder                              | no recorder follows      |
      | agent                         | quote acme   | re-run in the program's own thread pool                    | outside that block       |
      | agent                         | quote acme   | replayed, and the program pays by itself with no recorder  | no recorder follows      |
      | agent                         | quote acme   | replayed, and the program pays by itself with its recorder | equals no unused         |
      | graph of plain functions      | quote acme   | replayed                                                   | without a LangChain tool |
      | graph that calls tools itself | connect acme | replayed                                                   | return JSON data         |

  Scenario: A plain function runs again only when it is named
    Given a LangChain graph of plain functions that runs errands over chat
    And it was sent on the errand "quote acme"
    When the errands are re-run with repeat for quote
    Then that took 0 requests to the model, and ran quote acme

  Scenario: A person's own answer to a call is not taken for a plain function's
    Given a LangChain graph that asks a person that runs errands over chat
    And at the errands' pauses a person says: forty
    And it was sent on the errand "quote acme"
    When the errands are replayed
    Then the errands end in "forty"

  Scenario: Requests that begin together get their own replies
    Given a LangChain model that echoed an async batch of the requests a, b, c, d, e, f
    Then a replay of the batch answers a, b, c, d, e, f with no request

  Scenario: A run beside the block is left alone
    Given a LangChain agent that runs errands over chat
    And it was sent on the errand "quote acme"
    When the errands are replayed while another thread is sent on the errand "quote acme"
    Then the errands end in "quote:acme"
    And that took 2 requests to the model, and ran quote acme
    And LangChain's methods are its own again
