@frameworks @memory
Feature: Recorders follow each framework's own ways of working
  The programs are in support/frameworks/*_cases.py.

  Scenario: A model and a tool called by hand make one conversation
    When a LangGraph program with "a loop without a graph" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: weather(city="Rome") -> sunny in Rome
        response: Sunny.
      """

  Scenario: A model that takes plain text is recorded
    When a LangGraph program with "a text model" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: Hi.
      """

  Scenario: A tool that no model asked for is recorded under the run's task
    When a LangGraph program with "a tool before any model" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: weather(city="Rome") -> sunny in Rome
        response: Sunny.
      """

  Scenario: Parallel subgraphs do not rest on each other
    When a LangGraph program with "workers in parallel" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: Split.
        subplan_spawn: North
          response: North done.
        subplan_spawn: South
          response: South done.
        response: Both.
      """
    And the turn "Both." is all that rests on "North done."

  Scenario: The user's turn is the run's input, whatever the first model is asked
    When a LangGraph program with "a router with its own prompt" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: weather
        response: Sunny.
        user_intervention: And Oslo?
          response: weather
          response: Cold.
      """

  Scenario: A result inside a command is the call's outcome
    When a LangGraph program with "a tool that returns commands" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: note() -> ok
        tool_invocation: file() -> filed
        response: Noted.
      """

  Scenario: LangChain's structured output is a call with its result
    When a LangGraph program with "structured output" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: Seats(count=2) -> *count=2
      """

  Scenario: Each attempt at a tool is kept, and a jump to another node is a handoff
    When a LangGraph program with "a retried node that jumps" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: transfer() -> failed: ConnectionError: busy
        tool_invocation: transfer() -> ok
          subplan_spawn: Hand over to billing
            response: Paid.
      """

  Scenario: A paused subgraph goes on in its own subtree
    When a LangGraph program with "a paused subgraph" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        subplan_spawn: Hand over to clerk
          tool_invocation: refund(order=7) -> refunded
          validation_response: (waits for a person)
          user_intervention: true
          response: Paid.
      """

  Scenario: The plan shows what a reviewer let run, beside what the model asked for
    When a LangGraph program with "a reviewer who rejects then edits" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: weather(city="Oslo") -> not run: it was rejected
          user_intervention: rejected
        validation_response: (waits for a person)
        tool_invocation: weather(city="Rome") -> not run as asked*
          user_intervention: edited
        validation_response: (waits for a person)
        tool_invocation: weather(city="Lima") -> sunny in Lima
        response: Sunny.
      """

  Scenario: Values that JSON lacks do not stop a run
    When a LangGraph program with "bytes and broken arguments" is recorded
    Then the agent's plan reads
      """
      prompt_definition: [picture]
        tool_invocation: weather(city="Rome", scale="nan") -> sunny in Rome
        tool_invocation: weather("{oops")*
        response: Sunny.
      """

  Scenario: Pydantic AI's structured output is a call with its result
    When a Pydantic AI program with "structured output" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: book(seats=0) -> {'count': 0}
        tool_invocation: final_result(count=0) -> *
      """

  Scenario: A run that streams its text is recorded whole
    When a Pydantic AI program with "a text stream" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: book(seats=0) -> {'count': 0}
        response: Two seats.
      """

  Scenario: A stream that breaks half way leaves its request
    When a Pydantic AI program with "a stream that breaks" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        error_recovery: (no reply) -> failed: ConnectionError
      """

  Scenario: Each model of a fallback has its own request
    When a Pydantic AI program with "a fallback" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        error_recovery: (no reply) -> failed: ModelHTTPError
        response: Hi.
      """

  Scenario: A result is kept as the model was told it
    When a Pydantic AI program with "a result with hidden fields" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: account() -> {'true': [{'userName': 'ada'}]}
        response: Found.
      """

  Scenario: A cancelled tool is recorded as failed
    When a Pydantic AI program with "a cancelled tool" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: wait() -> failed: CancelledError
      """

  Scenario: Arguments changed on approval are recorded as they ran
    When a Pydantic AI program with "a reviewer who edits" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: book(seats=0) -> not run as asked*
          user_intervention: edited
        validation_response: (waits for a person)
        tool_invocation: book(seats=5) -> {'count': 5}
        response: Booked.
      """

  Scenario: Agents that a tool awaits hang under its call
    When a OpenAI Agents program with "a tool that runs agents itself" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: delegate() -> asked
          subplan_spawn: North
            response: Oslo.
          subplan_spawn: South
            response: Rome.
        response: Both.
      """

  Scenario: So do agents that a tool runs in another task or thread
    When a OpenAI Agents program with "tools that run agents elsewhere" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: in_task() -> asked
          subplan_spawn: North
            response: Oslo.
        tool_invocation: in_thread() -> Rome.
          subplan_spawn: South
            response: Rome.
        response: Both.
      """

  Scenario: A sub-agent that was not given the recorder is not left out silently
    When a OpenAI Agents program with "a subagent without hooks" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: expert(input="North") -> Oslo.
        response: Done.
      """
    And the log advises "as_tool(hooks=...)"

  Scenario: History continues a conversation, and other hooks can forward to the recorder
    When a OpenAI Agents program with "history passed by hand and hooks of its own" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        response: Hi.
        user_intervention: Thanks
          response: Bye.
      """

  Scenario: A tool's real error is kept, and the model still gets the program's wording
    When a OpenAI Agents program with "its own error formatter" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: explode() -> failed: KeyError: 'fuse'
      """

  Scenario: A rejection after a saved state is a person's decision
    When a OpenAI Agents program with "a saved state and a rejection" is recorded
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund() -> not run: it was rejected
          user_intervention: rejected
        validation_response: (waits for a person)
        response: Sorry.
      """

  Scenario Outline: A recorder that is set up wrongly says so at once
    Then making a recorder with <mistake> is refused, naming "<field>"

    Examples:
      | mistake             | field    |
      | on_error="ignore"   | on_error |
      | plan_id=" "         | plan_id  |
      | svc="decisions.db"  | svc      |

  Scenario: Settings lose their credentials, and a tool's parameters keep their names
    Then these settings are stored as shown
      | given                                                          | stored                                     |
      | {"top_k": 3, "max_tokens": 9, "stop": null}                    | {"top_k": 3, "max_tokens": 9}              |
      | {"openai_api_key": "k", "apiKey": "k", "azure_ad_token": "k"}  | {}                                         |
      | {"extra_body": {"default_headers": {"a": "k"}, "seed": 1}}     | {"extra_body": {"seed": 1}}                |
      | {"servers": [{"authorization_token": "k", "name": "maps"}]}    | {"servers": [{"name": "maps"}]}            |
      | {"filters": {"type": "eq", "key": "year", "value": 2024}}      | {"filters": {"type": "eq", "key": "year", "value": 2024}} |
      | {"prompt_cache_key": "a", "stop_sequences": ["END"]}           | {"prompt_cache_key": "a", "stop_sequences": ["END"]} |
      | {"extra_body": {"connection_string": "k", "dsn": "k"}}         | {"extra_body": {}}                         |
      | {"source": "postgresql://me:k@db.invalid/shop"}                | {"source": "postgresql://db.invalid/shop"} |
      | {"source": "Server=db;Password=k;AccountKey=k;Port=1"}         | {"source": "Server=db;Port=1"}             |
      | {"api_keys": ["k"], "credentials_json": "k"}                   | {}                                         |
      | {"in": {"type": "object", "key": 1}}                           | {"in": {"type": "object", "key": 1}}       |
      | {"base_url": "https://me:k@models.invalid/v1?key=k"}           | {"base_url": "https://models.invalid/v1"}  |
      | {"properties": {"api_key": {"default": null}}}                 | {"properties": {"api_key": {"default": null}}} |
