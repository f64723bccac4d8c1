@memory
Feature: Importing chats in every dialect
  A saved chat is read as a recorder would have read it. What is not understood is refused or warned of.

  @frameworks
  Scenario Outline: A dump imports as the recorder recorded the run: <program> on <api>
    Given a run of <program> on <api> that thinks, calls tools and answers, recorded and then saved in each usual way
    Then each saved form imports without a warning as the same <decisions> decisions, with their reasoning and results
    And the forms "<with usage>" have the recorded tokens and model too

    Examples:
      | program              | api       | decisions | with usage                          |
      | the anthropic client | messages  | 5         | whole replies                       |
      | the openai client    | responses | 6         | whole replies                       |
      | LangChain            | responses | 6         | messages_to_dict, dumpd, model_dump |
      | LangChain            | messages  | 5         | messages_to_dict, dumpd, model_dump |
      | Pydantic AI          | responses | 6         | all_messages_json                   |
      | Pydantic AI          | messages  | 5         | all_messages_json                   |

  @frameworks
  Scenario: The input list of OpenAI Agents imports as the recorder recorded the run
    Given a run of OpenAI Agents on responses that thinks, calls tools and answers, recorded and then saved in each usual way
    Then each saved form imports without a warning as the same 6 decisions, with their reasoning and results

  Scenario Outline: One exchange reads the same in any form: <file>
    When I import the sample chat "<file>"
    Then its choices are "How many bolts are in bin 7? | count_bin(bin=7) | Bin 7 holds 12 bolts.", with no warning
    And its call has a result with "12 bolts"
    When I import "<file>" with "12 bolts" changed to "order ORD-58213"
    Then the only source of its answer is its call

    Examples:
      | file                    |
      | ai-sdk.json             |
      | ai-sdk-page.json        |
      | anthropic-mcp-tool.json |
      | bedrock.json            |
      | camel-case.json         |
      | gemini.json             |
      | genai-parts.json        |
      | langchain.json          |
      | langchain-early.json    |
      | llamafactory.json       |
      | pydantic-ai.json        |
      | responses.json          |
      | sharegpt.json           |
      | swe-agent.traj          |
      | tau-bench.json          |

  Scenario Outline: A call that a person denied is neither a failure nor an effect: <form>
    Given a file that holds <text>
    When I import the file
    Then its call was rejected, with no failure and no effect
    And the reason "Too dear" is stored with the run

    Examples:
      | form              | text |
      | AI SDK            | [{"role": "user", "content": "Pay"}, {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "c", "toolName": "pay", "input": {}}]}, {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "toolName": "pay", "output": {"type": "execution-denied", "reason": "Too dear"}}]}] |
      | the AI SDK's page | [{"role": "user", "parts": [{"type": "text", "text": "Pay"}]}, {"role": "assistant", "parts": [{"type": "tool-pay", "toolCallId": "c", "state": "output-denied", "input": {}, "approval": {"id": "a", "approved": false, "reason": "Too dear"}}, {"type": "step-start"}, {"type": "text", "text": "Not paid"}]}] |
      | Pydantic AI       | [{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Pay"}]}, {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "pay", "args": {}, "tool_call_id": "c"}]}, {"kind": "request", "parts": [{"part_kind": "tool-return", "tool_name": "pay", "tool_call_id": "c", "content": "Too dear", "outcome": "denied"}]}] |

  Scenario: A message may be wrapped in another
    Given a file that holds {"messages": [{"role": "user", "message": {"content": "Hi"}}, {"role": "assistant", "text": "Hello"}]}
    When I import the file
    Then its choices are "Hi | Hello", with no warning

  Scenario: A reply that is kept beside its message gives the time, the model and the tokens
    When I import the sample chat "mini-swe-agent.json"
    Then its last turn began at "2026-03-01T09:00:00+00:00", asked "m1", and used 9 and 4 tokens

  Scenario Outline: A request is read with its response: <form>
    Given a file that holds <text>
    When I import the file
    Then its choices are "Hi | Hello", with no warning

    Examples:
      | form             | text                                                                                                        |
      | text as input    | {"input": "Hi", "output": [{"type": "message", "role": "assistant", "content": "Hello"}]}                   |
      | text as response | {"messages": [{"role": "user", "content": "Hi"}], "response": "Hello"}                                      |
      | two lines        | {"messages": [{"role": "user", "content": "Hi"}]}\n{"choices": [{"message": {"content": "Hello"}}]}         |
      | a graph's state  | {"inputs": {"messages": [["user", "Hi"]]}, "outputs": {"messages": [["user", "Hi"], {"type": "ai", "content": "Hello"}]}} |

  Scenario Outline: A context that the file lacks is said to be partial: <form>
    Given a file that holds <text>
    When I import the file
    Then its last turn's context is partial because "<reason>"

    Examples:
      | form              | text                                                                             | reason                  |
      | a response alone  | {"choices": [{"message": {"content": "Hello"}}]}                                 | without its request     |
      | a chained request | {"model": "m", "previous_response_id": "r1", "input": "Hi", "response": "Hello"} | kept earlier messages   |

  Scenario: A request's credentials are not stored
    Given a file that holds {"messages": [{"role": "user", "content": "Hi"}], "mcp_servers": [{"name": "shop", "authorization_token": "SECRET"}]}
    When I import the file
    Then its task keeps {"mcp_servers": [{"name": "shop"}]} of the source

  Scenario Outline: What is not read gives a warning: <what>
    Given a file that holds <text>
    When I import the file
    Then its only warning says "<warning>"

    Examples:
      | what            | text                                                                                    | warning                                     |
      | a part          | [{"role": "user", "content": [{"type": "hologram"}]}]                                   | messages[0] has a part 'hologram'           |
      | an item         | [{"role": "user", "content": "Hi"}, {"type": "hologram"}]                               | messages[1] is an object of type 'hologram' |
      | a key           | [{"role": "assistant", "content": "Looking", "action": "ls"}]                           | messages[0] has 'action'                    |
      | a call in text  | [{"role": "assistant", "content": "<tool_call>ls</tool_call>"}]                         | seems to have a tool call in its text       |
      | empty turns     | [{"role": "assistant"}, {"role": "assistant", "content": " "}]                          | messages[0] (and 1 more) is a turn with no  |
      | a stray result  | [{"role": "tool", "tool_call_id": "c9", "content": "rain"}]                             | has a result that answers no call           |
      | more messages   | {"messages": [{"role": "user"}], "rejected": [{"role": "assistant", "content": "No"}]}  | 'rejected' is not read as part of the chat  |
      | a last prompt   | [{"role": "assistant", "content": "Hi"}, {"role": "user", "content": "Bye"}]            | messages[1] has no turn after it            |
      | a run's totals  | {"history": [{"role": "user"}], "info": {"model_stats": {"tokens_sent": 9}}}            | info.model_stats has totals                 |
      | a second answer | {"choices": [{"message": {"content": "A"}}, {"message": {"content": "B"}}]}             | has several answers                         |

  Scenario Outline: A shape that would lose calls or turns is refused by name: <what>
    Given a file that holds <text>
    Then the import is refused with "<message>"
    And the store holds only the plans ""

    Examples:
      | what          | text                                                                          | message                                            |
      | a part        | [{"role": "assistant", "content": [{"type": "toolCall", "name": "SECRET"}]}]  | messages[0] has a part 'toolCall'                  |
      | a key         | [{"role": "assistant", "tool_uses": [{"name": "SECRET"}]}]                    | messages[0] has 'tool_uses'                        |
      | a role        | [{"role": "critic", "content": "SECRET"}]                                     | or 'function', not 'critic'                        |
      | a user's call | [{"role": "user", "tool_calls": [{"name": "SECRET"}]}]                        | has tool calls, but is not the model's             |
      | no messages   | [{"question": "SECRET", "answer": "SECRET"}]                                  | an object with the keys 'question', 'answer'       |
      | other records | {"messages": [{"sender": "SECRET"}]}                                          | no messages; messages[0] is an object with the key |
      | two chats     | {"chosen": [{"role": "user"}], "rejected": [{"role": "user"}]}                | 'chosen', 'rejected' each hold messages            |
      | a stream      | [{"candidates": [{"content": {"parts": [{"text": "SECRET"}]}}]}]              | an object with the keys 'candidates'               |
