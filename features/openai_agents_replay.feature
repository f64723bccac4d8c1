@frameworks @memory
Feature: An OpenAI Agents run is replayed, and redone from a correction
  The SDK's real models and client talk to a scripted server. The trader's user says "Buy from acme".

  Scenario Outline: A run replays however it was recorded
    Given an Agents SDK trader with "parallel calls" on <api>
    And the trader was recorded <recorded>
    When I replay the trader <replayed>
    Then the trader answers "Heard acme asks 5 and sent" again, with no request and no tool

    Examples:
      | api       | recorded | replayed |
      | responses | whole    | streamed |
      | responses | streamed | whole    |
      | responses | sync     | sync     |
      | chat      | whole    | streamed |
      | chat      | streamed | whole    |

  Scenario Outline: A run with <case> replays, and a re-run of it does nothing
    Given an Agents SDK trader with "<case>" on responses
    And the trader was recorded whole
    When I replay the trader streamed
    Then the trader answers "<answer>" again, with no request and no tool
    When I re-run the trader whole
    Then the trader answers "<answer>" again, with no request and no tool
    And the trader's plan has not changed

    Examples: Results
      | case                  | answer                                    |
      | a dict                | Heard {'vendor': 'acme', 'sizes': (1, 2)} |
      | a model               | Heard vendor='acme' price=5               |
      | a model as the answer | vendor='acme' price=5                     |
      | a dataclass           | Heard Note(vendor='acme')                 |
      | None                  | Heard None                                |
      | an image              | Heard acme https://shop.invalid/quote.png |
      | an output schema      | Heard {"vendor":"acme","price":5}         |

    Examples: Failures
      | case                  | answer                                      |
      | an error              | Heard An error occurred *                   |
      | an error and a schema | Heard An error occurred *                   |
      | an error function     | Heard Sorry: KeyError('acme')               |
      | a fatal error         | UserError: Error running tool quote: 'acme' |
      | a timeout             | Heard Tool 'quote' timed out *              |
      | a fatal timeout       | ToolTimeoutError: Tool 'quote' timed out *  |
      | a call's guardrail    | Heard Too much.                             |
      | a result's guardrail  | Heard Too much.                             |
      | a refusal             | ModelRefusalError: *No.                     |

    Examples: Tools
      | case               | answer                               |
      | an MCP server      | Heard acme asks 5                    |
      | a namespace        | Heard acme asks 5                    |
      | a repeated call    | Heard acme asks 5                    |
      | a shell            | Heard a.txt                          |
      | a failing shell    | Heard no room                        |
      | a shell's approval | Heard a.txt                          |
      | a local shell      | Heard a.txt                          |
      | a patch            | Heard Updated a.txt                  |
      | a failing patch    | Heard no room                        |
      | a computer         | Heard data:image/png;base64,cGl4ZWxz |
      | a custom tool      | Heard 1 row                          |
      | a web search       | Found it.                            |
      | a hosted approval  | Done.                                |

    Examples: Models and agents
      | case                      | answer                                        |
      | structured output         | vendor='acme asks 5' price=5                  |
      | a provider                | Heard acme asks 5                             |
      | a fallback model          | Heard acme asks 5                             |
      | a retry                   | Heard acme asks 5                             |
      | a second try              | Heard acme asks 5                             |
      | history on the server     | Heard acme asks 5                             |
      | a handoff                 | Heard {"assistant": "expert"} and acme asks 5 |
      | an expert                 | Heard sent and Heard acme asks 5              |
      | an unrecorded expert      | Heard sent and Heard acme asks 5              |
      | agents in every guardrail | Heard acme asks 5                             |

  Scenario Outline: A corrected call runs once, and only what follows is asked again
    Given an Agents SDK trader with "<case>" on <api>
    And the trader was recorded whole
    When I correct the trader's vendor in "*quote(*" to "bolt"
    And I re-run the trader <mode>
    Then the trader answers "*bolt asks 5*"
    And the trader made <requests> requests and ran "quote bolt"
    When I replay the trader whole
    Then the trader answers "*bolt asks 5*"

    Examples:
      | case                       | api       | mode     | requests |
      | parallel calls             | chat      | streamed | 1        |
      | parallel calls             | responses | sync     | 1        |
      | a handoff                  | responses | whole    | 1        |
      | an MCP server              | responses | streamed | 1        |
      | a namespace                | responses | whole    | 1        |
      | an approval                | responses | streamed | 1        |
      | a recorded guardrail agent | responses | whole    | 1        |
      | agents in every guardrail  | responses | streamed | 1        |
      | an expert                  | chat      | streamed | 2        |
      | an expert's approval       | responses | whole    | 2        |

  @sqlite
  Scenario: The model sees a corrected call beside its own signed thinking
    Given an Agents SDK trader with "parallel calls" on responses
    And the trader was recorded streamed
    When I correct the trader's vendor in "quote(*" to "bolt"
    And I re-run the trader whole
    Then the trader's last request had the signed thinking and the call {"vendor":"bolt"}
    And the trader's plan is as a fresh run would leave it, and replays

  Scenario Outline: A corrected result is given without running the tool
    Given an Agents SDK trader with "<case>" on responses
    And the trader was recorded whole
    When I correct the trader's result of "<call>" to "sold out"
    And I re-run the trader streamed
    Then the trader answers "<answer>"
    And the trader made <requests> requests and ran "nothing"

    Examples:
      | case            | call          | answer                        | requests |
      | a model         | quote(*       | Heard sold out                | 1        |
      | a fatal error   | quote(*       | Heard sold out                | 1        |
      | an expert       | quote(*       | Heard sent and Heard sold out | 2        |
      | an expert       | expert(*      | Heard sent and sold out       | 1        |
      | a shell         | shell(*       | Heard sold out                | 1        |
      | a failing patch | apply_patch(* | Heard sold out                | 1        |
      | a custom tool   | sql(*         | Heard sold out                | 1        |

  Scenario: An expert's corrected reply reaches its caller
    Given an Agents SDK trader with "an expert" on chat
    And the trader was recorded whole
    When I correct the trader's reply "Heard acme asks 5" to "Too dear"
    And I re-run the trader streamed
    Then the trader answers "Heard sent and Too dear"
    And the trader made 1 request and ran "nothing"
    And the trader's plan is as a fresh run would leave it, and replays

  Scenario Outline: A corrected reply is in the history of the next turn
    Given an Agents SDK trader with "one call" on <api>
    And the trader's user goes on with "Now try zenith"
    And the trader was recorded whole
    When I correct the trader's reply "Heard acme asks 5" to "Too dear"
    And I re-run the trader streamed
    Then the trader's reader got the text "Too dearHeard zenith asks 5"
    And the trader made 2 requests and ran "nothing"
    And the trader's plan is as a fresh run would leave it, and replays

    Examples:
      | api       |
      | chat      |
      | responses |

  Scenario Outline: After a corrected user's turn, a tool runs again only when asked to
    Given an Agents SDK trader with "<case>" on responses
    And the trader was recorded whole
    When I correct the trader's turn "Buy from acme" to "Buy from bolt"
    And I re-run the trader <mode>
    Then the trader is stopped by a RepeatedEffectError that says "repeat="
    And the trader made 1 request and ran "nothing"
    When I re-run the trader <mode> with repeat "<tools>"
    Then the trader made <requests> requests and ran "quote bolt"
    And the trader's plan is as a fresh run would leave it, and replays

    Examples:
      | case                 | mode     | tools         | requests |
      | parallel calls       | streamed | quote         | 1        |
      | an expert            | whole    | expert, quote | 3        |
      | an unrecorded expert | streamed | expert        | 3        |

  Scenario: A kept tool gives its earlier result
    Given an Agents SDK trader with "one call" on chat
    And the trader was recorded whole
    When I correct the trader's turn "Buy from acme" to "Buy from bolt"
    And I re-run the trader whole with keep "quote"
    Then the trader answers "Heard acme asks 5"
    And the trader made 2 requests and ran "nothing"

  Scenario Outline: A shell, an editor or a computer runs again when asked to
    Given an Agents SDK trader with "<case>" on responses
    And the trader was recorded whole
    When I correct the trader's turn "Buy from acme" to "Buy from bolt"
    And I re-run the trader whole with repeat "<tool>"
    Then the trader made 2 requests and ran "<ran>"
    And the trader's plan is as a fresh run would leave it, and replays

    Examples:
      | case          | tool        | ran   |
      | a shell       | shell       | shell |
      | a patch       | apply_patch | patch |
      | a computer    | computer    | click |
      | a custom tool | sql         | sql   |

  Scenario: A tool beside a refused one takes effect once
    Given an Agents SDK trader with "a slow email" on responses
    And the trader was recorded whole
    When I correct the trader's turn "Buy from acme" to "Buy from bolt"
    And I re-run the trader whole
    Then the trader is stopped by a RepeatedEffectError that says "'quote'"
    When I re-run the trader whole with repeat "quote"
    Then the trader answers "Heard sent and bolt asks 5"
    And the trader has sent 1 email in all

  Scenario Outline: A run pauses again, and another answer never gets the old result
    Given an Agents SDK trader with "<case>" on responses
    And the trader's reviewer <first> each call
    And the trader was recorded whole
    When I replay the trader streamed
    Then the trader answers "*" again, with no request and no tool
    And the trader paused once
    When the trader's reviewer <second> each call
    And I replay the trader whole
    Then the trader is stopped by a DivergenceError that says "rerun()"
    When I re-run the trader whole
    Then the trader made <requests> requests and ran "<ran>"
    And the trader's plan is as a fresh run would leave it, and replays

    Examples:
      | case                 | first    | second   | requests | ran        |
      | an approval          | approves | rejects  | 1        | nothing    |
      | an approval          | rejects  | approves | 1        | quote acme |
      | a shell's approval   | rejects  | approves | 1        | shell      |
      | an expert's approval | approves | rejects  | 2        | nothing    |
      | an expert's approval | rejects  | approves | 2        | quote acme |

  Scenario Outline: A re-run carries on from a pause that nobody answered
    Given an Agents SDK trader with "<case>" on responses
    And the trader's reviewer leaves each call
    And the trader was recorded whole
    When I replay the trader whole
    Then the trader answers "None" again, with no request and no tool
    When the trader's reviewer approves each call
    And I re-run the trader streamed
    Then the trader made <requests> requests and ran "quote acme"
    And the trader's plan is as a fresh run would leave it, and replays

    Examples:
      | case                 | requests |
      | an approval          | 1        |
      | an expert's approval | 2        |

  Scenario: A re-run carries on after a request that failed
    Given an Agents SDK trader with "parallel calls" on responses
    And the trader's request number 2 fails
    And the trader was recorded streamed
    When I re-run the trader whole
    Then the trader made 1 request and ran "nothing"
    And the trader's plan is as a fresh run would leave it, and replays

  Scenario: A tool that was cancelled may have taken effect
    Given an Agents SDK trader with "one call" on responses
    When the trader's program is cancelled while its tool runs
    And I re-run the trader whole
    Then the trader is stopped by a RepeatedEffectError that says "'quote'"
    And the trader made 0 requests and ran "nothing"
    When I re-run the trader whole with repeat "quote"
    Then the trader made 1 request and ran "quote acme"
    And the trader's plan is as a fresh run would leave it, and replays

  Scenario: A redacted result is replayed as it was stored
    Given an Agents SDK trader with "a secret result" on responses
    And the trader's store redacts email addresses
    And the trader was recorded whole
    When I replay the trader streamed
    Then the trader answers "Heard ask *REDACTED*"
    And the trader made 0 requests and ran "nothing"

  Scenario: A correction that the provider's history would lack stops the re-run
    Given an Agents SDK trader with "history on the server" on responses
    And the trader was recorded whole
    When I correct the trader's vendor in "quote(*" to "bolt"
    And I re-run the trader whole
    Then the trader is stopped by a DivergenceError that says "the provider's copy of the history"
    And the trader made 0 requests and ran "nothing"

  Scenario: A corrected reply that the provider's history would lack stops the next turn
    Given an Agents SDK trader with "history on the server" on responses
    And the trader's user goes on with "Now try zenith"
    And the trader was recorded whole
    When I correct the trader's reply "Heard acme asks 5" to "Too dear"
    And I re-run the trader streamed
    Then the trader is stopped by a BusinessRuleViolation that says "the provider keeps the history"
    And the trader made 0 requests and ran "nothing"

  Scenario: A corrected result reaches a provider that keeps the history
    Given an Agents SDK trader with "history on the server" on responses
    And the trader's user goes on with "Now try zenith"
    And the trader was recorded whole
    When I correct the trader's result of "quote(*acme*" to "sold out"
    And I re-run the trader whole
    Then the trader made 3 requests and ran "nothing"
    And the trader's plan is as a fresh run would leave it, and replays

  Scenario Outline: What the record cannot answer is stopped before it goes live
    Given an Agents SDK trader with "<case>" on responses
    And the trader was recorded whole
    When I re-run the trader <mode>
    Then the trader is stopped by a DivergenceError that says "<words>"
    And the trader made 0 requests and ran "nothing"

    Examples:
      | case                            | mode     | words                                          |
      | a guardrail agent               | whole    | the agent 'checker', which no recorder follows |
      | a guardrail agent               | streamed | the agent 'checker', which no recorder follows |
      | a guardrail that asks a model   | whole    | sends to a model itself                        |
      | a patched model                 | whole    | not those of its class                         |
      | an unrecorded expert's approval | whole    | as_tool(hooks=                                 |

  Scenario: An expert that has lost its recorder does not go live
    Given an Agents SDK trader with "an expert's approval" on responses
    And the trader was recorded whole
    When the trader's expert loses its recorder
    And I replay the trader whole
    Then the trader is stopped by a DivergenceError that says "the agent 'expert', which no recorder follows"
    And the trader made 0 requests and ran "nothing"

  Scenario: A session may not ask a model to compact its history
    Given an Agents SDK trader with "compaction" on responses
    And the trader was recorded whole
    When the trader's session begins to compact its history
    And I replay the trader whole
    Then the trader is stopped by a DivergenceError that says "compact the history"

  Scenario Outline: A run without its recorder is stopped
    Given an Agents SDK trader with "a fallback model" on responses
    And the trader was recorded whole
    When I forget the trader's recorder in a re-run, <mode>
    Then the trader is stopped by a DivergenceError that says "hooks="
    And the trader made 0 requests and ran "nothing"

    Examples:
      | mode     |
      | whole    |
      | streamed |

  Scenario Outline: A run in the program's own thread pool is stopped
    Given an Agents SDK trader with "one call" on responses
    And the trader was recorded whole
    When a re-run hands the trader to a thread pool, with on_error "<on_error>"
    Then the trader is stopped by a DivergenceError that says "copy_context"
    And the trader made 0 requests and ran "nothing"

    Examples:
      | on_error |
      | raise    |
      | log      |

  Scenario Outline: A run outside the block is left alone
    Given an Agents SDK trader with "one call" on responses
    And the trader was recorded whole
    When a trader with "<case>" works in another thread while the first is replayed
    Then the other trader has run "<ran>"
    And the trader answers "Heard acme asks 5" again, with no request and no tool

    Examples:
      | case       | ran        |
      | one call   | quote acme |
      | a computer | click      |
