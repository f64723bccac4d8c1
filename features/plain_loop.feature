@frameworks
Feature: A plain loop records itself with one line
  The real clients talk to a scripted server, and the loop calls only `turn(messages, reply, **request)`.

  @memory
  Scenario Outline: The record is what the server saw and sent: <api>, <mode>
    Given a provider that asks for the weather in Oslo and Rome, and then answers twice
    When a plain <api> loop, <mode>, hears "What do I pack?" and "Thanks"
    Then the loop's record is
      | type              | choice               | result     |
      | prompt_definition | What do I pack?      |            |
      | tool_invocation   | weather(city="Oslo") | Oslo: mild |
      | tool_invocation   | weather(city="Rome") | Rome: mild |
      | response          | Bring a hat.         |            |
      | user_intervention | Thanks               |            |
      | response          | You are welcome.     |            |
    And the loop's turns ended with "tool_calls, stop, stop"
    And each of the loop's turns has the messages, id, model and tokens of its exchange
    And the loop's first turn has the reasoning "Two cities."
    And no header, query, timeout or unset keyword is in the loop's record

    Examples:
      | api       | mode                       |
      | chat      | not streamed               |
      | chat      | streamed                   |
      | chat      | with dicts                 |
      | chat      | restarted at each turn     |
      | chat      | recording by hand too      |
      | chat      | giving results late        |
      | responses | not streamed               |
      | responses | streamed                   |
      | responses | with dicts                 |
      | responses | with previous_response_id  |
      | responses | with each result after its call |
      | messages  | not streamed               |
      | messages  | streamed                   |
      | messages  | with dicts                 |
      | messages  | restarted at each turn     |
      | messages  | recording by hand too      |

  Scenario Outline: Calls that their ids do not tell apart get their results in order: <api>, "<id>", <mode>
    Given a provider that asks for the weather in Oslo and Rome, both with the id "<id>"
    When a plain <api> loop, <mode>, hears "What do I pack?"
    Then the loop's record is
      | type              | choice               | result     |
      | prompt_definition | What do I pack?      |            |
      | tool_invocation   | weather(city="Oslo") | Oslo: mild |
      | tool_invocation   | weather(city="Rome") | Rome: mild |
      | response          | Bring a hat.         |            |

    Examples:
      | api       | id   | mode                   |
      | chat      | same | not streamed           |
      | chat      |      | not streamed           |
      | chat      |      | restarted at each turn |
      | responses | same | not streamed           |
      | messages  |      | not streamed           |

  @memory
  Scenario Outline: The same words said twice are two turns: <api>, <mode>
    Given a provider that always answers "Go on."
    When a plain <api> loop, <mode>, hears "Yes" and "Yes"
    Then the loop's record is
      | type              | choice | result |
      | prompt_definition | Yes    |        |
      | response          | Go on. |        |
      | user_intervention | Yes    |        |
      | response          | Go on. |        |

    Examples:
      | api       | mode                      |
      | chat      | not streamed              |
      | chat      | restarted at each turn    |
      | responses | with previous_response_id |

  Scenario Outline: A request that is sent again is no new turn of the user's: <mode>
    Given a provider that always answers "Go on."
    When a plain chat loop, <mode>, sends "Yes" twice over
    Then the loop's record is
      | type              | choice | result |
      | prompt_definition | Yes    |        |
      | response          | Go on. |        |
      | response          | Go on. |        |

    Examples:
      | mode                   |
      | not streamed           |
      | restarted at each turn |

  @memory
  Scenario Outline: A reply that is <how> keeps its text and says so: <api>
    Given a provider whose reply "I cannot" is <how>
    When a plain <api> loop, not streamed, hears "Help"
    Then the loop's record is
      | type              | choice   | result |
      | prompt_definition | Help     |        |
      | response          | I cannot |        |
    And the loop's turns ended with "<reason>"

    Examples:
      | api       | how       | reason         |
      | chat      | a refusal | refusal        |
      | responses | a refusal | refusal        |
      | messages  | a refusal | refusal        |
      | chat      | cut off   | length         |
      | responses | cut off   | length         |
      | messages  | cut off   | length         |
      | chat      | filtered  | content_filter |
      | responses | filtered  | content_filter |

  @memory
  Scenario Outline: A tool that the provider ran has its outcome: <api>, <tool>
    Given a provider that runs <tool> twice, and fails the second time
    When a plain <api> loop, not streamed, hears "Help"
    Then the loop called "<name>" twice, with a success and then a failure

    Examples:
      | api       | tool             | name             |
      | responses | a search         | web_search       |
      | responses | code             | code_interpreter |
      | responses | image generation | image_generation |
      | messages  | a search         | web_search       |
      | messages  | code             | code_execution   |

  @memory
  Scenario Outline: A hosted MCP call that a person has <verdict>
    Given a provider that asks leave to call refund, and reports "Refunded" if it may
    When a plain loop on Responses hears "Refund me", and the call is <verdict>
    Then the loop's record is
      | type              | choice    | result   |
      | prompt_definition | Refund me |          |
      | tool_invocation   | refund()  | <result> |
      | user_intervention | <verdict> |          |
      | response          | Done.     |          |

    Examples:
      | verdict  | result                   |
      | approved | Refunded                 |
      | rejected | not run: it was rejected |

  @memory
  Scenario: A loop that asks a person records who approved and who rejected
    When a plain loop asks for two refunds, and finance approves the first and rejects the second
    Then the loop's record is
      | type              | choice          | result                   |
      | prompt_definition | Refund me       |                          |
      | tool_invocation   | refund(sum=40)  | Refunded                 |
      | tool_invocation   | refund(sum=900) | not run: it was rejected |
      | user_intervention | approved        |                          |
      | user_intervention | rejected        |                          |
      | response          | Done.           |                          |
    And both of the loop's reviews are by "finance"

  @memory
  Scenario Outline: A reply of an unknown shape is refused, and nothing is recorded: <what>
    Then a turn with the reply <reply> is refused as "no shape that is known"

    Examples:
      | what              | reply                                              |
      | text              | "Hello"                                            |
      | a stream's chunk  | {"choices": [{"delta": {"content": "He"}}]}        |
      | no choice         | {"object": "chat.completion", "choices": []}       |
      | another provider  | {"candidates": [{"content": {"parts": []}}]}       |
      | an error's body   | {"type": "error", "error": {"message": "Too busy"}} |
      | the user's words  | {"role": "user", "content": "Hello"}               |

  @memory
  Scenario Outline: Each turn keeps its request as it was sent, though the program <changes>
    When a plain loop takes three turns with one list of messages, and before the last it <changes>
    Then each of those turns has the very JSON that was sent for it

    Examples:
      | changes                          |
      | only adds messages               |
      | rewords an earlier message       |
      | turns an earlier 1 into true     |
      | turns an earlier 1 into 1.0      |
      | reorders an earlier message      |
      | drops the oldest message         |
      | makes an earlier block a mapping |
