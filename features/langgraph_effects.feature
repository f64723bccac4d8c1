@frameworks @slow
Feature: The record of a LangGraph run says which tools ran, and recording never runs one twice
  The agent is in support/frameworks/langchain_desk.py. Its real client talks to a scripted provider.

  @sqlite
  Scenario Outline: A store that is locked after a refund stops the run, and a resume does not refund again
    Given a <kind> desk whose model asks to refund 7 and 8
    And the desk is run by <method>
    And another program locks the desk's store at the first refund, with on_error="raise"
    When the desk is asked
    Then the desk was stopped by LockTimeoutError
    When the lock is gone, and the desk is resumed
    Then the desk finished, and did just this: refund 7, refund 8
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        tool_invocation: refund(order=8) -> refunded 8
        response: Done.
      """

    Examples:
      | kind         | method  |
      | create_agent | invoke  |
      | create_agent | ainvoke |
      | ToolNode     | invoke  |
      | ToolNode     | ainvoke |

  @sqlite
  Scenario Outline: A run that only logs failures goes on, and its gap is marked
    Given a <kind> desk whose model asks to refund 7
    And another program locks the desk's store at the first refund, with on_error="log"
    And the desk's model then asks for a credit, and the lock is gone before its answer
    When the desk is asked
    Then the desk finished, and did just this: refund 7, credit 7
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        error_recovery: (not recorded) -> failed: Recording failed here: LockTimeoutError
        response: Done.
      """

    Examples:
      | kind         |
      | create_agent |
      | ToolNode     |

  @sqlite
  Scenario: An approval and a rejection are a person's decisions, and the wait is not the tool's time
    Given a create_agent desk whose model asks to refund 7 and 8
    And the desk works under batched review
    When the desk is asked
    And the desk's reviewer says in a new service: reject, approve
    Then the desk finished, and did just this: refund 8
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run: it was rejected
          user_intervention: rejected
        tool_invocation: refund(order=8) -> refunded 8
          user_intervention: approved
        validation_response: (waits for a person)
        response: Done.
      """
    And the desk's one refund is timed from after the review

  @sqlite
  Scenario Outline: Each call that is reviewed on its own gets its own verdict
    Given a create_agent desk whose model asks to refund 7 and 8
    And the desk's calls all have the id <id>
    And the desk works under per-call review
    When the desk is asked
    And the desk's reviewer says in a new service: reject, approve
    Then the desk finished, and did just this: refund 8
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run: it was rejected
          user_intervention: rejected
        tool_invocation: refund(order=8) -> refunded 8
          user_intervention: approved
        validation_response: (waits for a person)
        validation_response: (waits for a person)
        response: Done.
      """
    And the desk's one refund is timed from after the review

    Examples:
      | id     |
      | null   |
      | "same" |

  @sqlite
  Scenario Outline: An edited call is recorded as asked and as run
    Given a create_agent desk whose model asks to refund 7
    And the desk's calls all have the id <id>
    And the desk works under <review> review
    When the desk is asked
    And the desk's reviewer says in a new service: <verdict>
    Then the desk finished, and did just this: <effect>
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run as asked*
          user_intervention: edited
        validation_response: (waits for a person)
        tool_invocation: <ran>
        response: Done.
      """

    Examples:
      | review   | id   | verdict          | effect   | ran                           |
      | batched  | null | make it order 9  | refund 9 | refund(order=9) -> refunded 9 |
      | batched  | null | make it a credit | credit 7 | credit(order=7) -> credited 7 |
      | per-call | null | make it order 9  | refund 9 | refund(order=9) -> refunded 9 |
      | per-call | ""   | make it order 9  | refund 9 | refund(order=9) -> refunded 9 |

  @sqlite
  Scenario: An edit does not take the place of another call with the same id
    Given a create_agent desk whose model asks to refund 7 and 8
    And the desk's calls all have the id "same"
    And the desk works under per-call review
    When the desk is asked
    And the desk's reviewer says in a new service: wait, make it order 9
    And the desk's reviewer says in a new service: approve
    Then the desk finished, and did just this: refund 7, refund 9
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
          user_intervention: approved
        tool_invocation: refund(order=8) -> not run as asked*
          user_intervention: edited
        validation_response: (waits for a person)
        validation_response: (waits for a person)
        tool_invocation: refund(order=9) -> refunded 9
        response: Done.
      """

  @sqlite
  Scenario Outline: A verdict that meets a locked store is recorded when it is sent again
    Given a create_agent desk whose model asks to refund 7
    And the desk works under <review> review
    When the desk is asked
    And the desk's reviewer approves while another program locks the store
    Then the desk was stopped by LockTimeoutError
    When the desk's reviewer says in a new service: approve
    Then the desk finished, and did just this: refund 7
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
          user_intervention: approved
        validation_response: (waits for a person)
        response: Done.
      """

    Examples:
      | review   |
      | batched  |
      | per-call |

  @memory
  Scenario Outline: A call that middleware refuses is blocked
    Given a create_agent desk whose model asks to refund 7 and 8
    And the desk's calls all have the id <id>
    And the desk works under <middleware>
    When the desk is asked
    Then the desk finished, and did just this: refund 7
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        tool_invocation: refund(order=8) -> failed: blocked by the guardrail <name>
          invariant_enforced: blocked
        response: Done.
      """
    And the desk's tree has a line with "refund(order=8)" and "[blocked]"

    Examples:
      | middleware          | id     | name                       |
      | a limit of one call | null   | ToolCallLimitMiddleware*   |
      | a ban on order 8    | null   | middleware                 |
      | a ban on order 8    | "same" | middleware                 |

  @memory
  Scenario Outline: A call that middleware answers from a cache is not blocked
    Given a create_agent desk whose model asks to refund 8 and 7
    And the desk's calls all have the id <id>
    And the desk works under a cache of order 8
    When the desk is asked
    Then the desk finished, and did just this: refund 7
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=8) -> refunded earlier
        tool_invocation: refund(order=7) -> refunded 7
        response: Done.
      """

    Examples:
      | id   |
      | null |
      | ""   |

  @memory
  Scenario Outline: Calls with one id, or none, get their own results
    Given a <kind> desk whose model asks to refund 7 and 8
    And the desk's calls all have the id <id>
    When the desk is asked
    Then the desk finished, and did just this: refund 7, refund 8
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        tool_invocation: refund(order=8) -> refunded 8
        response: Done.
      """

    Examples:
      | kind         | id     |
      | create_agent | "same" |
      | create_agent | ""     |
      | ToolNode     | "same" |
      | ToolNode     | ""     |

  @sqlite
  Scenario: Half an emoji in a result is recorded
    Given a create_agent desk whose model asks to refund 7
    And the desk's refund ends in half an emoji
    When the desk is asked, and its client refuses to send the result
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7 �
        error_recovery: (no reply) -> failed: UnicodeEncodeError
      """

  @memory
  Scenario: A context over the limit does not lose the turn
    Given a create_agent desk whose model asks to refund 7
    And the desk's refund adds 9000 characters, and a context may have 5000 bytes
    When the desk is asked
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7x*
        response: Done.
      """
    And the desk's last turn says what was altered

  @memory
  Scenario: The run's user, tags and metadata label the plan
    Given a create_agent desk whose model asks to refund 7
    When the desk is asked with the config {"tags": ["vip"], "metadata": {"user_id": "ada", "try": 2, "api_key": "sk-1"}}
    Then the desk's plan has the labels {"user": "ada", "vip": "", "try": "2"}

  @memory
  Scenario Outline: A verdict and an edited call are the reviewer's, and the plan stays its first user's
    Given a create_agent desk whose model asks to refund 7
    And the desk works under <review> review
    When the desk is asked with the config {"metadata": {"user_id": "ada"}}
    And "maria" says as the desk's reviewer: make it order 9
    Then the desk's plan has the labels {"user": "ada"}
    And the desk's decisions are by
      | choice          | actor |
      | edited          | maria |
      | refund(order=9) | maria |
    And the desk's tree has a line with "refund(order=7)" and "not run"

    Examples:
      | review   |
      | batched  |
      | per-call |

  @memory
  Scenario: A reviewer does not become the user of a plan that had none
    Given a create_agent desk whose model asks to refund 7
    And the desk works under batched review
    When the desk is asked
    And "maria" says as the desk's reviewer: approve
    Then the desk's plan has the labels {}
    And the desk's decisions are by
      | choice   | actor |
      | approved | maria |

  @sqlite
  Scenario Outline: A call that may have run before a crash gets a decision of its own when it runs again
    Given a <kind> desk whose model asks to refund 7
    And the desk's process dies just after its first refund
    When the desk is asked
    Then the desk's first call may have run
    When the desk is resumed in a new service
    Then the desk finished, and did just this: refund 7, refund 7
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
        tool_invocation: refund(order=7) -> refunded 7
        response: Done.
      """

    Examples:
      | kind         |
      | create_agent |
      | ToolNode     |

  @sqlite
  Scenario: So does a call that was approved before the crash
    Given a create_agent desk whose model asks to refund 7
    And the desk works under batched review
    And the desk's process dies just after its first refund
    When the desk is asked
    Then the desk's first call waits for a person
    When the desk's reviewer says in a new service: approve
    Then the desk's first call may have run
    When the desk is resumed in a new service
    Then the desk finished, and did just this: refund 7, refund 7
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
          user_intervention: approved
        validation_response: (waits for a person)
        tool_invocation: refund(order=7) -> refunded 7
        response: Done.
      """
    And the last call runs the first again, and rests on its review

  @sqlite
  Scenario: Being asked about that call again does not hide that it may have run
    Given a create_agent desk whose model asks to refund 7
    And the desk works under per-call review
    And the desk's process dies just after its first refund
    When the desk is asked
    Then the desk's first call waits for a person
    When the desk's reviewer says in a new service: approve
    Then the desk's first call may have run
    When the desk is resumed in a new service
    Then the desk's first call may have run
    When the desk's reviewer says in a new service: approve
    Then the desk finished, and did just this: refund 7, refund 7
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
          user_intervention: approved
          user_intervention: approved
        validation_response: (waits for a person)
        validation_response: (waits for a person)
        tool_invocation: refund(order=7) -> refunded 7
        response: Done.
      """

  @sqlite
  Scenario Outline: A breakpoint is a pause, and the call that waited there keeps its decision
    Given a <kind> desk whose model asks to refund 7
    And the desk is run by <method>
    And the desk stops at <breakpoint>
    When the desk is asked
    Then the desk's first call waits for a person
    When "maria" resumes the desk
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        validation_response: (waits for a person)
        user_intervention: (carry on)
        response: Done.
      """
    And the desk's decisions are by
      | choice     | actor |
      | (carry on) | maria |

    Examples:
      | kind         | method  | breakpoint             |
      | create_agent | invoke  | interrupt_before tools |
      | ToolNode     | ainvoke | interrupt_before tools |

  @memory
  Scenario: A breakpoint after a node is a pause too
    Given a ToolNode desk whose model asks to refund 7
    And the desk stops at interrupt_after tools
    When the desk is asked
    And "maria" resumes the desk
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        validation_response: (waits for a person)
        user_intervention: (carry on)
        response: Done.
      """

  @memory
  Scenario: What the user adds at a breakpoint is a turn of theirs
    Given a ToolNode desk whose model asks to refund 7
    And the desk stops at interrupt_after tools
    When the desk is asked
    And the user's message "Be brief." is added to the desk's saved state
    And "maria" resumes the desk
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        validation_response: (waits for a person)
        user_intervention: (carry on)
        user_intervention: Be brief.
          response: Done.
      """

  @sqlite
  Scenario: A breakpoint in a subgraph is a pause in its subtree
    Given a subgraph desk whose model asks to refund 7
    And the desk stops at interrupt_before tools
    When the desk is asked
    Then the desk's first call waits for a person
    When the desk is resumed in a new service
    Then the agent's plan reads
      """
      prompt_definition: Hello
        subplan_spawn: *
          tool_invocation: refund(order=7) -> refunded 7
          validation_response: (waits for a person)
          response: Done.
        user_intervention: (carry on)
      """

  @sqlite
  Scenario: A call that is changed at a breakpoint is recorded before the call beside it runs
    Given a ToolNode desk whose model asks to refund 7 and 8
    And the desk stops at interrupt_before tools
    And another program locks the desk's store at the first refund, with on_error="raise"
    When the desk is asked
    And the desk's saved call for order 8 is changed to order 9
    And "maria" resumes the desk
    Then the desk was stopped by LockTimeoutError
    When the lock is gone, and the desk is resumed
    Then the desk finished, and did just this: refund 7, refund 9
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> refunded 7
        tool_invocation: refund(order=8) -> not run as asked*
        validation_response: (waits for a person)
        user_intervention: (carry on)
        tool_invocation: refund(order=9) -> refunded 9
        response: Done.
      """
    And the desk's decisions are by
      | choice          | actor |
      | refund(order=9) | maria |

  @sqlite
  Scenario Outline: A rejection that meets a locked store is recorded when it is sent again
    Given a create_agent desk whose model asks to refund 7
    And the desk works under <review> review
    When the desk is asked
    And the desk's reviewer rejects while another program locks the store
    Then the desk was stopped by LockTimeoutError
    When the desk's reviewer says in a new service: reject
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> not run: it was rejected
          user_intervention: rejected
        validation_response: (waits for a person)
        response: Done.
      """

    Examples:
      | review   |
      | batched  |
      | per-call |

  @memory
  Scenario: What middleware tells the model in place of a tool's error is marked
    Given a create_agent desk whose model asks to refund 7
    And the desk's refund raises a ConnectionError
    And the desk works under an apology for errors
    When the desk is asked
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> failed: ConnectionError: bank down
          invariant_enforced: blocked
        response: Done.
      """
    And the desk's guardrail gives the reason "Replaced with: Try later."

  @sqlite
  Scenario: A resume that brings no verdict leaves the call waiting at its one pause
    Given a create_agent desk whose model asks to refund 7
    And the desk works under batched review
    When the desk is asked
    And the desk is resumed in a new service
    Then the desk's first call waits for a person
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
        validation_response: (waits for a person)
      """

  @sqlite
  Scenario Outline: A verdict that met a locked store is recorded by a plain resume
    Given a create_agent desk whose model asks to refund 7
    And the desk works under <review> review
    When the desk is asked
    And the desk's reviewer <says> while another program locks the store
    And the desk is resumed in a new service
    Then the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7) -> <result>
          user_intervention: <verdict>
        validation_response: (waits for a person)
        response: Done.
      """

    Examples:
      | review   | says     | verdict  | result                   |
      | batched  | approves | approved | refunded 7               |
      | batched  | rejects  | rejected | not run: it was rejected |

  @sqlite
  Scenario: A verdict by interrupt id that met a locked store is asked for again, so it is not recorded
    Given a create_agent desk whose model asks to refund 7
    And the desk works under per-call review
    When the desk is asked
    And the desk's reviewer approves while another program locks the store
    And the desk is resumed in a new service
    Then the desk's first call waits for a person
    And the agent's plan reads
      """
      prompt_definition: Hello
        tool_invocation: refund(order=7)
        validation_response: (waits for a person)
      """
