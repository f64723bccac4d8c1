@memory
Feature: An ATIF export means what the specification says
  A validator checks only the form. These are the rules that tools for training and evaluation rely on.

  @frameworks
  Rule: What the real clients record

    Scenario Outline: Supplied history keeps its calls and replies, and signatures stay out: <framework> on <api>
      Given an agent of <framework> on the <api> API that answered "Rain?" with a signed thought, a call and "Wet."
      When it is given that history and "And now?" while recorded, and does the same again
      Then the trajectory of its plan reads:
        | source | message  | calls    | results | copied | model calls |
        | user   | Rain?    |          |         | yes    |             |
        | agent  | Looking. | rainfall | 3 mm    | yes    |             |
        | agent  | Wet.     |          |         | yes    |             |
        | user   | And now? |          |         |        |             |
        | agent  | Looking. | rainfall | 3 mm    |        | 1           |
        | agent  | Wet.     |          |         |        | 1           |
      And the trajectory holds no signature, and its tool "rainfall" has the parameter "city"

      Examples:
        | framework     | api       |
        | LangGraph     | messages  |
        | LangGraph     | responses |
        | LangGraph     | chat      |
        | Pydantic AI   | messages  |
        | Pydantic AI   | responses |
        | OpenAI Agents | responses |

    Scenario: LangChain's summary of a long conversation is a boundary
      When a LangChain agent that keeps 2 messages looks up the rainfall twice, and sums up the rest as "It rained."
      Then the trajectory's last boundary is a "compaction" whose summary has "It rained.", and after it come:
        | source | message  | calls    | results | copied | model calls |
        | agent  | Looking. | rainfall | 3 mm    | yes    |             |
        | agent  | Wet.     |          |         |        | 1           |

  Rule: What is exported comes back

    Scenario: A failed request is the system's report, and no model is told of it
      Given a conversation whose request for "Pay" fails with "overloaded", and is then answered with "Paid"
      Then the trajectory of its plan reads:
        | source | message                    | calls | results | copied | model calls |
        | user   | Pay                        |       |         |        |             |
        | system | request failed: overloaded |       |         |        |             |
        | agent  | Paid                       |       |         |        | 1           |
      And that trajectory reads the same once it is imported and exported again

    Scenario: Copied steps, counts of model calls, a compaction and results without ids are kept
      Given an imported trajectory with the steps:
        """
        [{"source": "user", "message": "Earlier", "is_copied_context": true},
         {"source": "user", "message": "Go"},
         {"source": "agent", "message": "ls; pwd", "llm_call_count": 3,
          "observation": {"results": [{"content": "a.txt"}, {"content": "/home"}]}},
         {"source": "agent", "message": "cat", "llm_call_count": 0, "observation": {"results": [{"content": "hi"}]}},
         {"source": "agent", "message": "Read"},
         {"source": "system", "message": "Compacted", "observation": {"results": [{"content": "It says hi"}]},
          "extra": {"context_management": {"type": "compaction", "boundary": "replace"}}},
         {"source": "user", "message": "Go", "is_copied_context": true},
         {"source": "agent", "message": "Done"}]
        """
      Then the trajectory of its plan reads:
        | source | message                              | calls | results      | copied | model calls |
        | user   | Earlier                              |       |              | yes    |             |
        | user   | Go                                   |       |              |        |             |
        | agent  | ls; pwd                              |       | a.txt, /home |        | 3           |
        | agent  | cat                                  |       | hi           |        | 0           |
        | agent  | Read                                 |       |              |        |             |
        | system | compaction: the context starts again |       | It says hi   |        |             |
        | user   | Go                                   |       |              | yes    |             |
        | agent  | Done                                 |       |              |        |             |
      And the turn "Read" heard from "user, user, assistant, tool, tool, assistant, tool"
      And that trajectory reads the same once it is imported and exported again

    Scenario: Labels travel with the trajectory
      Given a conversation whose request for "Pay" fails with "overloaded", and is then answered with "Paid"
      When its plan is given the labels {"user": "ann", "env": "test"} and moved to another store as ATIF
      Then the plan in that store has the labels {"user": "ann", "env": "test"}

    Scenario: Later prompts, actors, errors and durations travel with the trajectory
      Given a conversation of an agent with no name, with a call that fails and a later prompt
      When its plan is moved to another store as ATIF
      Then the timed plan in that store is:
        | type              | actor | choice | seconds | call's seconds | error    |
        | prompt_definition | user  | Pay    |         |                |          |
        | tool_invocation   |       | pay()  | 2.0     | 5.0            | declined |
        | user_intervention | user  | Stop   |         |                |          |
        | response          |       | Done   | 30.0    |                |          |

    Scenario Outline: A prompt is exported as its words, in the form of <dialect>
      Given a conversation whose model is sent <message> and answers "Yes"
      Then the trajectory of its plan reads:
        | source | message | calls | results | copied | model calls |
        | user   | Rain?   |       |         |        |             |
        | agent  | Yes     |       |         |        | 1           |

      Examples:
        | dialect | message                                                           |
        | Strands | {"role": "user", "content": [{"text": "Rain?"}]}                  |
        | GenAI   | {"role": "user", "parts": [{"type": "text", "content": "Rain?"}]} |
        | Gemini  | {"role": "user", "parts": [{"text": "Rain?"}]}                    |
