Feature: Importing the logs of coding agents

  Scenario Outline: The format of a log is told from its content
    Given the sample session log "<file>"
    When I import the file
    Then the logged choices that stand are "How many bolts are in bin 7? | count_bin(bin=7) | Bin 7 holds 12 bolts."
    And the last logged turn says that "the log lacks the system prompt"

    Examples:
      | file              |
      | claude-code.jsonl |
      | codex.jsonl       |
      | gemini-cli.json   |
      | pi.jsonl          |

  Scenario Outline: Letter case and spaces in a line's type make no difference
    Given the sample session log "<file>"
    And the type of each of its lines is in capitals, with a space before it
    When I import the file
    Then the logged choices that stand are "How many bolts are in bin 7? | count_bin(bin=7) | Bin 7 holds 12 bolts."

    Examples:
      | file              |
      | claude-code.jsonl |
      | codex.jsonl       |
      | pi.jsonl          |

  Scenario: A Cursor transcript is imported
    Given the sample session log "cursor.jsonl"
    When I import the file
    Then the logged choices that stand are "How many bolts are in bin 7? | Bin 7 holds 12 bolts."

  Scenario: A reply over several lines is one turn, whose tokens count once
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line    | reply | text         | tokens |
      | a  |        | user    |       | Tidy up      |        |
      | b  | a      | thought | m1    | Look first   | 2      |
      | c  | b      | call    | m1    | c1: list     | 2      |
      | d  | c      | result  |       | c1: 3 files  |        |
      | e  | c      | call    | m1    | c2: remove   | 40     |
      | f  | e      | denial  |       | c2: rejected |        |
      | g  | d      | answer  | m2    | I may not.   | 7      |
    When I import the file
    Then the imported plan is:
      | type              | choice     | parent | after | result   | success |
      | prompt_definition | Tidy up    |        |       |          |         |
      | tool_invocation   | list()     | 0      |       | 3 files  |         |
      | tool_invocation   | remove()   | 0      |       | rejected | False   |
      | response          | I may not. | 0      | 1 2   |          |         |
    And the logged turns wrote "40 7" tokens

  Scenario: What Claude Code writes in the user's role is not taken for the user's words
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line   | text                                              | also                        |
      | a  |        | user   | <command-name>/model</command-name>               |                             |
      | b  | a      | user   | <local-command-stdout>Set</local-command-stdout>  |                             |
      | c  | b      | user   | <command-name>/init</command-name>                |                             |
      | d  | c      | user   | Study this codebase                               | {"isMeta": true}            |
      | e  | d      | answer | API Error: 529                                    | {"isApiErrorMessage": true} |
      | f  | e      | user   | [Request interrupted by user]                     |                             |
      | g  | f      | user   | <ide_selection>x = 1</ide_selection> Explain this |                             |
      | h  | g      | answer | It sets x.                                        |                             |
      | i  | h      | poll   |                                                   |                             |
      | j  | i      | poll   |                                                   |                             |
    When I import the file
    Then the logged choices that stand are "/init | (no reply) | Explain this | It sets x."
    And the only warning about the log ends with 'line 9: a line of the unknown type "poll" was left out (2 times)'

  Scenario: An edited prompt supersedes what followed the old one
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line   | text    |
      | a  |        | user   | Hello   |
      | b  | a      | answer | Hi      |
      | c  | b      | user   | Use red |
      | d  | c      | answer | Red     |
      | e  | b      | user   | Use tan |
      | f  | e      | answer | Tan     |
    When I import that log each time it has grown by a line
    Then the store holds only the plans "s"
    And the logged choices that are superseded are "Use red | Red"
    And the last logged turn was sent "Hello | Hi | Use tan"

  Scenario: After a compaction the model is sent the summary
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line   | text        | also                            |
      | a  |        | user   | Hello       |                                 |
      | b  | a      | answer | Hi          |                                 |
      | c  |        | system |             | {"subtype": "compact_boundary"} |
      | d  | c      | user   | We greeted. | {"isCompactSummary": true}      |
      | e  | d      | answer | Going on    |                                 |
    When I import the file
    Then the logged choices that stand are "Hello | Hi | (context compacted) | Going on"
    And the last logged turn was sent "We greeted."

  Scenario: Sub-agents hang under their calls, whether they are in the log or in a file of their own
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line   | reply | text           | also                                 |
      | a  |        | user   |       | Audit          |                                      |
      | b  | a      | call   | m1    | c1: Task Read  |                                      |
      | c  | b      | call   | m1    | c2: Task Count |                                      |
      | d  |        | user   |       | Count          | {"isSidechain": true}                |
      | e  | d      | answer |       | Three          | {"isSidechain": true}                |
      | f  | b      | result |       | c1: Fine       | {"toolUseResult": {"agentId": "x1"}} |
      | g  | c      | result |       | c2: Three      |                                      |
      | h  | g      | answer |       | All clear      |                                      |
    And the Claude Code log "s/subagents/agent-x1.jsonl" of the session "s":
      | id | parent | line   | text     | also                  |
      | x  |        | user   | Read all | {"isSidechain": true} |
      | y  | x      | answer | Fine     | {"isSidechain": true} |
    When I import the folder of those logs
    Then the import reports "s: 8"
    And the imported plan is:
      | type              | choice               | parent | after   | result | success |
      | prompt_definition | Audit                |        |         |        |         |
      | tool_invocation   | Task(prompt="Read")  | 0      |         | Fine   |         |
      | tool_invocation   | Task(prompt="Count") | 0      |         | Three  |         |
      | subplan_spawn     | Read all             | 1      |         |        |         |
      | response          | Fine                 | 3      |         |        |         |
      | subplan_spawn     | Count                | 2      |         |        |         |
      | response          | Three                | 5      |         |        |         |
      | response          | All clear            | 0      | 1 2 4 6 |        |         |

  Scenario: The turns that a resumed session repeats are counted once, and a log of titles does no harm
    Given the Claude Code log "old.jsonl" of the session "old":
      | id | parent | line   | text  | tokens |
      | a  |        | user   | Hello |        |
      | b  | a      | answer | Hi    | 5      |
    And the Claude Code log "resumed.jsonl" of the session "resumed":
      | id | parent | line   | text  | tokens |
      | a  |        | user   | Hello |        |
      | b  | a      | answer | Hi    | 5      |
      | c  | b      | user   | Again |        |
      | d  | c      | answer | Hey   | 9      |
    And the Claude Code log "titles.jsonl" of the session "titles":
      | id | parent | line    | text | also              |
      | t  |        | summary |      | {"leafUuid": "b"} |
    When I import the folder of those logs
    Then the import reports "old: 2, resumed: 2"
    And the logged turns wrote "5 9" tokens
    And the last logged turn was sent "Hello | Hi | Again"

  Scenario: Codex's events add no turns, its running totals count once, and an exit code tells success
    Given the Codex log "s.jsonl":
      | line         | text                                           |
      | session_meta | {"id": "s"}                                    |
      | user         | <environment_context>zsh</environment_context> |
      | user         | Test it                                        |
      | event_msg    | {"type": "user_message", "message": "Test it"} |
      | call         | c1: build                                      |
      | call         | c2: test                                       |
      | total        | 30                                             |
      | output       | c1: Exit code: 0                               |
      | output       | c2: Exit code: 2                               |
      | total        | 30                                             |
      | event_msg    | {"type": "agent_message", "message": "Broken"} |
      | assistant    | Broken                                         |
      | total        | 34                                             |
    When I import the file
    Then the imported plan is:
      | type              | choice  | parent | after | result       | success |
      | prompt_definition | Test it |        |       |              |         |
      | tool_invocation   | build() | 0      |       | Exit code: 0 | True    |
      | tool_invocation   | test()  | 0      |       | Exit code: 2 | False   |
      | response          | Broken  | 0      | 1 2   |              |         |
    And the logged turns wrote "30 4" tokens

  Scenario: An older Codex, which counts before it writes a reply, has its parallel calls in one turn
    Given the Codex log "s.jsonl":
      | line      | text      |
      | user      | Test it   |
      | total     | 30        |
      | call      | c1: build |
      | output    | c1: ok    |
      | call      | c2: test  |
      | output    | c2: ok    |
      | total     | 34        |
      | assistant | Fine      |
    When I import the file
    Then the imported plan is:
      | type              | choice  | parent | after | result | success |
      | prompt_definition | Test it |        |       |        |         |
      | tool_invocation   | build() | 0      |       | ok     |         |
      | tool_invocation   | test()  | 0      |       | ok     |         |
      | response          | Fine    | 0      | 1 2   |        |         |
    And the logged turns wrote "30 4" tokens

  Scenario: A rollback in Codex supersedes the turns that it undid
    Given the Codex log "s.jsonl":
      | line         | text                                           |
      | session_meta | {"id": "s"}                                    |
      | user         | Hello                                          |
      | assistant    | Hi                                             |
      | user         | Use red                                        |
      | assistant    | Red                                            |
      | event_msg    | {"type": "thread_rolled_back", "num_turns": 1} |
      | user         | Use tan                                        |
      | assistant    | Tan                                            |
    When I import that log each time it has grown by a line
    Then the store holds only the plans "s"
    And the logged choices that are superseded are "Use red | Red"
    And the last logged turn was sent "Hello | Hi | Use tan"

  Scenario: A Codex sub-agent is found on another day, and what it inherited is counted once
    Given the Codex log "2026/03/01/main.jsonl":
      | line         | text                    |
      | session_meta | {"id": "s"}             |
      | user         | Hello                   |
      | assistant    | Hi                      |
      | total        | 5                       |
      | user         | Delegate                |
      | call         | c1: spawn_agent         |
      | total        | 12                      |
      | output       | c1: {"agent_id": "sub"} |
    And the Codex log "2026/03/02/sub.jsonl":
      | line         | text                                                                                                      |
      | session_meta | {"id": "sub", "forked_from_id": "s", "source": {"subagent": {"thread_spawn": {"parent_thread_id": "s"}}}} |
      | session_meta | {"id": "s"}                                                                                               |
      | user         | Hello                                                                                                     |
      | assistant    | Hi                                                                                                        |
      | total        | 5                                                                                                         |
      | user         | Count                                                                                                     |
      | assistant    | Three                                                                                                     |
      | total        | 8                                                                                                         |
    When I import the folder of those logs
    Then the logged choices that stand are "Hello | Hi | Delegate | spawn_agent() | Count | Three"
    And the logged turns wrote "5 7 3" tokens
    And the last logged turn was sent "Hello | Hi | Count"

  Scenario Outline: A Codex sub-agent counts once when the logs are imported as <order>
    Given the Codex log "main.jsonl":
      | line         | text                    |
      | session_meta | {"id": "s"}             |
      | user         | Delegate                |
      | call         | c1: spawn_agent         |
      | total        | 12                      |
      | output       | c1: {"agent_id": "sub"} |
    And the Codex log "sub.jsonl":
      | line         | text                                                                               |
      | session_meta | {"id": "sub", "source": {"subagent": {"thread_spawn": {"parent_thread_id": "s"}}}} |
      | user         | Count                                                                              |
      | assistant    | Three                                                                              |
      | total        | 3                                                                                  |
    When I import the logs "<order>" one by one
    Then the only plan is "s"
    And the logged turns wrote "12 3" tokens

    Examples:
      | order                 |
      | sub.jsonl, main.jsonl |
      | main.jsonl, sub.jsonl |

  Scenario Outline: A Claude Code sub-agent's log <where>
    Given the Claude Code log "<file>" of the session "s":
      | id | parent | line   | text  | tokens | also                                  |
      | x  |        | user   | Count |        | {"isSidechain": true, "agentId": "7"} |
      | y  | x      | answer | Three | 3      | {"isSidechain": true, "agentId": "7"} |
    And the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line   | text           | tokens | also                                |
      | a  |        | user   | Delegate       |        |                                     |
      | b  | a      | call   | c1: Task Count | 12     |                                     |
      | c  | b      | result | c1: Three      |        | {"toolUseResult": {"agentId": "7"}} |
    When I import the logs "<file>" one by one
    Then the only plan is "<plan>"
    And the logged turns wrote "<tokens>" tokens
    And the import warns "<warning>"

    Examples:
      | where                           | file                      | plan      | tokens | warning           |
      | below its session is part of it | s/subagents/agent-7.jsonl | s         | 12 3   | read as part of   |
      | beside its session is too       | agent-7.jsonl             | s         | 12 3   | read as part of   |
      | elsewhere stands alone          | other/agent-7.jsonl       | s-agent-7 | 3      | a plan of its own |

  Scenario: A session names the plan that already counts its sub-agent
    Given the Claude Code log "agent-7.jsonl" of the session "s":
      | id | parent | line   | text  | also                                  |
      | x  |        | user   | Count | {"isSidechain": true, "agentId": "7"} |
      | y  | x      | answer | Three | {"isSidechain": true, "agentId": "7"} |
    When I import the logs "agent-7.jsonl" one by one
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line | text           |
      | a  |        | user | Delegate       |
      | b  | a      | call | c1: Task Count |
    When I import the logs "s.jsonl" one by one
    Then the import warns "also plan 's-agent-7'; delete that plan"

  Scenario: The tokens of a sub-agent whose log is absent are said to be missing
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line   | text           | tokens | also                                    |
      | a  |        | user   | Delegate       |        |                                         |
      | b  | a      | call   | c1: Task Count | 12     |                                         |
      | c  | b      | result | c1: Three      |        | {"toolUseResult": {"totalTokens": 900}} |
    When I import the folder of those logs
    Then the logged turns wrote "12" tokens
    And the import warns "its turns and tokens are missing"

  Scenario: Logs that have not begun are skipped with no error
    Given the Claude Code log "s.jsonl" of the session "s":
      | id | parent | line                  | text | also              |
      | t  |        | summary               |      | {"leafUuid": "b"} |
      | u  |        | file-history-snapshot |      |                   |
    And the Codex log "c.jsonl":
      | line         | text        |
      | session_meta | {"id": "c"} |
    When I import the logs "s.jsonl, c.jsonl" one by one
    Then 2 logs were skipped since each has "no prompt or reply of its own yet"

  Scenario: A Codex request that left no items does not shift the tokens of later turns
    Given the Codex log "s.jsonl":
      | line      | text                     |
      | event_msg | {"type": "task_started"} |
      | user      | Test it                  |
      | call      | c1: build                |
      | output    | c1: ok                   |
      | total     | 30                       |
      | total     | 31                       |
      | assistant | Fine                     |
      | total     | 35                       |
    When I import the file
    Then the logged turns wrote "31 4" tokens

  @runs
  Scenario Outline: Real logs have the turns, calls and tokens that a plain count finds
    Given the real session log "<file>"
    When I import the file
    Then the log gave <turns> turns, <calls> calls with results, and <tokens> output tokens

    Examples:
      | file                       | turns | calls | tokens |
      | claude-code.jsonl          | 13    | 13    | 3306   |
      | claude-code-thinking.jsonl | 2     | 1     | 484    |
      | codex.jsonl                | 5     | 8     | 1627   |
