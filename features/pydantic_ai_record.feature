@frameworks
Feature: The record of a Pydantic AI run is true and complete
  The agent is in support/frameworks/pydantic_ai_shop.py. Its real client talks to a scripted server.

  @memory
  Scenario Outline: Each turn has what the provider saw and sent
    Given a Pydantic AI shop on <api> whose model gives a considered refund, then "Done."
    And the shop's settings are {"max_tokens": 300}
    When the shop is asked "Hello", <mode>
    Then the shop's run ended with no error
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded
        response: Done.
      """
    And the shop's turns have what the server saw and sent
    And the shop's native replies are Pydantic AI's own responses again

    Examples:
      | api       | mode      |
      | chat      | sync      |
      | chat      | streamed  |
      | responses | async     |
      | responses | as events |
      | messages  | async     |
      | messages  | streamed  |

  @memory
  Scenario: A ToolReturn's content and metadata are kept
    Given a Pydantic AI shop on chat whose model gives a receipt, then a refund, then "Done."
    When the shop is asked "Hello"
    Then the shop's receipt is the tool's own ToolReturn again, and its refund has no native result

  @memory
  Scenario Outline: A flex reply keeps its tokens and the model that served it
    Given a Pydantic AI shop on <api> whose model gives a flex reply
    And the shop's settings are {"service_tier": "flex"}
    When the shop is asked "Hello"
    Then the shop's last turn has the metadata {"served_by": "gpt-x"}
    And the shop's last turn has the metadata {"usage": {"input_tokens": 20, "output_tokens": 10, "cached_tokens": 8, "reasoning_tokens": 4}}

    Examples:
      | api       |
      | chat      |
      | responses |

  @memory
  Scenario Outline: A reply from a cache is not counted as paid
    Given a Pydantic AI shop on chat whose model gives "Unused."
    And the shop has a capability that <acts>
    When the shop is asked "Hello", <mode>
    Then the shop's run ended with no error
    And the agent's plan reads
      """
      prompt_definition: Hello
        response: Stored.
      """
    And the shop's last turn has the metadata {"from_cache": true, "usage": null}

    Examples:
      | acts                       | mode     |
      | answers before the request | async    |
      | answers around the request | async    |
      | answers around the request | streamed |

  @memory
  Scenario: The run's user and metadata label the plan
    Given a Pydantic AI shop on chat whose model gives "Done."
    When the shop serves the user "ada" with the metadata {"tier": "gold", "try": 2, "api_key": "sk-1"}
    Then the shop's plan has the labels {"user": "ada", "tier": "gold", "try": "2"}

  @sqlite
  Scenario: A store that is locked after a refund stops the run, and a resume does not refund again
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's store is locked during the refund, with on_error="raise"
    When the shop is asked "Hello"
    Then the shop's run ended with LockTimeoutError
    When the shop's store is free again, and its run is resumed
    Then the shop's run ended with no error
    And the shop refunded the orders [7]
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded
        response: Done.
      """

  @sqlite
  Scenario: A run that only logs failures goes on, and its gap is marked
    Given a Pydantic AI shop on chat whose model gives a refund, then a receipt, then "Done."
    And the shop's store is locked during the refund, with on_error="log"
    And the shop's store is free again by request 3
    When the shop is asked "Hello"
    Then the shop's run ended with no error
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded
        error_recovery: (not recorded) -> failed: Recording failed here: *
        response: Done.
      """

  @memory
  Scenario: Half an emoji in a result is recorded
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refund returns half an emoji
    When the shop is asked "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded �
        *
      """

  @memory
  Scenario: A context over the limit does not lose the turn
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refund returns 9000 characters, and a context may have 5000 bytes
    When the shop is asked "Hello"
    Then the shop's run ended with no error
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> x*
        response: Done.
      """
    And the shop's last turn says what was altered

  @memory
  Scenario: Calls with empty ids get their own results
    Given a Pydantic AI shop on chat whose model gives two refunds with empty ids, then "Done."
    And the shop's refund names its order
    When the shop is asked "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        tool_invocation: refund(order=8) -> refunded 8
        response: Done.
      """

  @memory
  Scenario: Calls with one id end the run, as Pydantic AI refuses them
    Given a Pydantic AI shop on chat whose model gives two refunds with one id
    When the shop is asked "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
        tool_invocation: refund(order=8)
        error_recovery: (failed) -> failed: UnexpectedModelBehavior
      """

  @memory
  Scenario Outline: A run that stops with a deferred call says what waits
    Given a Pydantic AI shop on <api> whose model gives a refund
    And the shop's refunds <need>
    When the shop is asked "Hello", <mode>
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
        validation_response: (waits for <what>)
      """
    And the tree of "plan" ends with the pause "shop paused for <what>: refund(order=7)"

    Examples:
      | api       | mode      | need                     | what     |
      | chat      | sync      | need approval            | a person |
      | responses | streamed  | need approval            | a person |
      | messages  | as events | need approval            | a person |
      | chat      | async     | are deferred as question | a person |
      | chat      | async     | are deferred as external | a result |

  @sqlite
  Scenario: A deferred call gets the result that its executor reports
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds are deferred as external
    When the shop is asked "Hello"
    And the shop restarts and is given the result "queued"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> queued
        validation_response: (waits for a result)
        response: Done.
      """

  @memory
  Scenario Outline: A review is by whom answered_by names, or else by the user of the run that resumes
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    When the shop serves the user "ada" with the metadata {}
    And the shop is resumed with an approval, the user_id <user> and answered_by <named>
    Then the shop's review is by "<actor>"
    And the shop's plan has the labels {"user": "ada"}

    Examples:
      | user    | named                   | actor   |
      | "maria" | {"call_1_0": "finance"} | finance |
      | "maria" | {"call_1_0": 12}        | 12      |
      | "maria" | {}                      | maria   |
      | null    | {}                      | user    |

  @memory
  Scenario: An answered_by that is no dict is refused before anything is recorded
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    When the shop is asked "Hello"
    And the shop is resumed with an approval, the user_id null and answered_by "maria"
    Then the shop's run ended with ValidationError
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
        validation_response: (waits for a person)
      """

  @sqlite
  Scenario: An approval is a person's decision, and the wait is not the tool's time
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    When the shop is asked "Hello"
    And after a restart of the shop, "ada" approves
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded
          user_intervention: approved
        validation_response: (waits for a person)
        response: Done.
      """
    And the shop's review is by "ada"
    And the shop's refund is timed from after the review

  @sqlite
  Scenario: An approval that is brought again after a crash is no new review
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    When the shop is asked "Hello"
    And "ada" approves, the shop dies in its refund, and it is resumed with the same answer
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
          user_intervention: approved
        validation_response: (waits for a person)
        tool_invocation: refund(order=7) -> refunded
        response: Done.
      """
    And the shop refunded the orders [7, 7]
    And the last call runs the first again, and rests on its review

  @sqlite
  Scenario: Nor is an edit that is brought again
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    When the shop is asked "Hello"
    And "ada" changes the order to 8, the shop dies in its refund, and it is resumed with the same answer
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run as asked*
          user_intervention: edited
        validation_response: (waits for a person)
        tool_invocation: refund(order=8)
        tool_invocation: refund(order=8) -> refunded
        response: Done.
      """

  @sqlite
  Scenario: An edited call is recorded as asked and as run
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    When the shop is asked "Hello"
    And after a restart of the shop, "ada" changes the order to 8
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run as asked*
          user_intervention: edited
        validation_response: (waits for a person)
        tool_invocation: refund(order=8) -> refunded
        response: Done.
      """
    And the shop refunded the orders [8]
    And the shop's calls are by "shop" and "ada"

  @sqlite
  Scenario: A rejected call did not fail, and what the person adds is their next turn
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    When the shop is asked "Hello"
    And after a restart of the shop, "ada" rejects and says "Just apologise"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run: it was rejected
          user_intervention: rejected
        validation_response: (waits for a person)
        user_intervention: Just apologise
          response: Done.
      """
    And the shop's review is by "ada", for the reason "Too late."
    And the shop refunded the orders []

  @memory
  Scenario Outline: A handler's review within the run is recorded too
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    And the shop has a handler that <verdict>
    When the shop is asked "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> <outcome>
          user_intervention: <review>
        response: Done.
      """
    And the shop's review is by "policy"<reason>

    Examples:
      | verdict  | outcome                  | review   | reason                       |
      | approves | refunded                 | approved |                              |
      | rejects  | not run: it was rejected | rejected | , for the reason "Too late." |

  @memory
  Scenario: A handler's edit within the run is recorded too
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop's refunds need approval
    And the shop has a handler that changes the order to 8
    When the shop is asked "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run as asked*
          user_intervention: edited
        tool_invocation: refund(order=8) -> refunded
        response: Done.
      """

  @memory
  Scenario Outline: An answer that is sent back does not look delivered
    Given a Pydantic AI shop on chat whose model gives "Go away.", then "Done."
    And the shop has <guard>
    When the shop is asked "Hello", <mode>
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: Go away. -> failed: blocked by *
          invariant_enforced: blocked
        response: Done.
      """
    And the shop's guardrail is by "<by>", for the reason "ModelRetry: Not that."

    Examples:
      | guard                                       | mode      | by           |
      | an output validator that rejects "Go away." | async     | output check |
      | an output validator that rejects "Go away." | as events | output check |
      | a capability that asks for another reply    | async     | capability   |

  @memory
  Scenario Outline: An answer that a capability stops does not look delivered
    Given a Pydantic AI shop on chat whose model gives "Go away."
    And the shop has a capability that <acts>
    When the shop is asked "Hello"
    Then the shop's run ended with <error>
    And the agent's plan reads
      """
      prompt_definition: Hello
        response: Go away. -> failed: blocked by *
          invariant_enforced: blocked
      """

    Examples:
      | acts                     | error           |
      | refuses the reply        | PermissionError |
      | replaces the reply       | no error        |
      | refuses the output       | PermissionError |
      | replaces the output      | no error        |
      | refuses the run's result | PermissionError |

  @memory
  Scenario: A request that a capability stops is recorded
    Given a Pydantic AI shop on chat whose model gives "Unused."
    And the shop has a capability that refuses the request
    When the shop is asked "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        invariant_enforced: blocked
      """

  @memory
  Scenario Outline: A call that a capability stops is blocked
    Given a Pydantic AI shop on chat whose model gives a refund, then "Done."
    And the shop has a capability that <acts>
    When the shop is asked "Hello"
    Then the shop's run ended with no error
    And the shop refunded the orders <orders>
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> <outcome>
          invariant_enforced: blocked
        response: Done.
      """

    Examples:
      | acts                      | orders | outcome              |
      | refuses valid arguments   | []     | failed: blocked by * |
      | refuses before the tool   | []     | failed: blocked by * |
      | refuses around the tool   | []     | failed: blocked by * |
      | skips the tool            | []     | Not that.            |
      | refuses the tool's result | [7]    | refunded             |

  @memory
  Scenario Outline: A reply that ends early keeps its text and its reason
    Given a Pydantic AI shop on <api> whose model gives <reply>
    When the shop is asked "Hello", <mode>
    Then the shop's run ended with <error>
    And the agent's plan reads
      """
      prompt_definition: Hello
        response: <text>
      """
    And the shop's last turn has the metadata {"finish_reason": "<reason>"}

    Examples:
      | api       | reply                  | mode      | error              | text        | reason         |
      | chat      | a refusal              | async     | ContentFilterError | I will not. | refusal        |
      | responses | a refusal              | as events | ContentFilterError | I will not. | refusal        |
      | messages  | a refusal              | async     | ContentFilterError | I will not. | refusal        |
      | chat      | a filtered text        | async     | no error           | First you   | content_filter |
      | chat      | a text that is cut off | streamed  | no error           | First you   | length         |
      | responses | a text that is cut off | async     | no error           | First you   | length         |
      | messages  | a text that is cut off | async     | no error           | First you   | length         |

  @memory
  Scenario Outline: An abandoned stream keeps what had arrived
    Given a Pydantic AI shop on <api> whose model gives "First you pack."
    When the shop is asked "Hello", <mode>
    Then the shop's run ended with no error
    And the agent's plan reads
      """
      prompt_definition: Hello
        response: First y
      """
    And the shop's last turn has the metadata {"finish_reason": "abandoned"}

    Examples:
      | api       | mode                  |
      | chat      | until its first words |
      | messages  | until its first words |
      | responses | until it is cancelled |

  @memory
  Scenario Outline: A broken stream keeps what had arrived
    Given a Pydantic AI shop on chat whose model gives a stream that breaks
    When the shop is asked "Hello", <mode>
    Then the agent's plan reads
      """
      prompt_definition: Hello
        error_recovery: (no reply) -> failed: *
      """
    And the shop's last turn keeps the partial text "First"

    Examples:
      | mode      |
      | streamed  |
      | as events |

  @memory
  Scenario Outline: A tool that the provider runs has the outcome that the provider reports
    Given a Pydantic AI shop on <api> whose model gives <reply>
    And the shop lets its provider search and run code
    When the shop is asked "Hello"
    Then the shop's run ended with no error
    And the shop's first call <ended>

    Examples:
      | api       | reply           | ended     |
      | responses | a search        | succeeded |
      | responses | a failed search | failed    |
      | responses | failed code     | failed    |
      | messages  | a search        | succeeded |
      | messages  | a failed search | failed    |
      | messages  | failed code     | failed    |

  @memory
  Scenario Outline: An image that the provider draws is kept
    Given a Pydantic AI shop on responses whose model gives an image
    And the shop lets its provider draw and call an MCP server
    When the shop is asked "Hello", <mode>
    Then the shop's first call succeeded
    And the shop's native reply has the image that the provider drew

    Examples:
      | mode      |
      | async     |
      | as events |

  @memory
  Scenario: An image that the provider could not draw is a failure
    Given a Pydantic AI shop on responses whose model gives a failed image
    And the shop lets its provider draw and call an MCP server
    When the shop is asked "Hello"
    Then the shop's first call failed

  @memory
  Scenario Outline: A hosted MCP call has its arguments and its outcome
    Given a Pydantic AI shop on responses whose model gives <reply>
    And the shop lets its provider draw and call an MCP server
    When the shop is asked "Hello", <mode>
    Then the shop's first call <ended>
    And the shop's first call has the arguments {"action": "call_tool", "tool_name": "ship", "tool_args": {"order": 7}}

    Examples:
      | reply             | mode      | ended     |
      | an MCP call       | async     | succeeded |
      | an MCP call       | as events | succeeded |
      | a failed MCP call | as events | failed    |

  @memory
  Scenario: A request that a fallback capability takes over keeps its own error
    Given a Pydantic AI shop on chat whose model gives a server error, then "Done."
    And the shop falls back on the model "gpt-4o"
    When the shop is asked "Hello"
    Then the agent's plan reads
      """
      prompt_definition: Hello
        error_recovery: (no reply) -> failed: * (status 500)
        response: Done.
      """
    And the shop's last turn has the metadata {"model": "gpt-4o"}
