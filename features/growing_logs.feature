Feature: Importing logs that are torn, have grown, or lie in a folder

  Scenario: A log that has grown adds only what is new
    Given I have imported the first 4 lines of a chat's log
    When the log grows to 5 lines and I import it
    Then it adds 0 decisions and 1 late result to the same plan
    When the log grows to 10 lines and I import it
    Then it adds 3 decisions and 0 late results to the same plan
    And the plan is the same as one import of the log gives
    When the log grows to 10 lines and I import it
    Then it adds 0 decisions and 0 late results to the same plan

  Scenario: A torn last line is read once it is whole
    Given I have imported a chat's log that is torn inside line 6
    Then the import warns "line 6: the last line is cut short"
    When the log grows to 10 lines and I import it
    Then the plan is the same as one import of the log gives

  Scenario: An import that was interrupted is completed by the next
    Given a log of 120 calls
    When an import of it in short commits is interrupted after 5 of them
    And I import the file
    Then the import reports "chat-*: 116"
    And the plan is the same as one import of the log gives

  Scenario: A long run that is broken near its end adds nothing
    Given a log of 120 calls, the last of which cannot be stored
    When I try to import it in short commits
    Then the store holds only the plans ""

  @sqlite
  Scenario: Others can write while a long run is imported
    Given a log of 120 calls
    When another service, which waits for no lock, records a decision after each short commit of the import
    Then both the 121 imported decisions and the other service's 121 are stored

  @memory
  Rule: What counts as the same run

    Scenario Outline: A log whose <part> was changed is not merged
      Given I have imported the first 9 lines of a chat's log
      When "<text>" becomes "snow" in the log's first <lines> lines and I import it
      Then the log has a second plan, and the first is as it was

      Examples:
        | part           | text                 | lines |
        | earlier result | no line              | 10    |
        | earlier reply  | Rain, and no trains. | 10    |
        | last result    | sun                  | 9     |

    Scenario: A reply that was imported half written is completed, and its tokens count once
      When I import a log each time that its only reply has become:
        | text       | calls | output tokens |
        | Let me     |       | 2             |
        | Let me see | a     | 5             |
        | Let me see | a b   | 9             |
        | Let me see | a b   | 12            |
      Then the plan's choices are "Go | Let me (superseded) | a() | b() | (tokens logged later)"
      And the plan's decisions have 12 output tokens in all

    Scenario: A reply that was imported half written costs what the whole one does
      When I import a log each time that its only reply has become:
        | text       | calls | output tokens |
        | Let me     |       | 2             |
        | Let me see | a     | 2             |
        | Let me see | a b   | 9             |
      Then the plan costs as much as one import of the log gives

    Scenario: A long addition that is broken near its end adds nothing
      Given I have imported the first 3 calls of a log of 120, the last of which cannot be stored
      When I try to import it in short commits
      Then the plan's choices are "Go | count(n=0) | count(n=1) | count(n=2)"

    Scenario: A deleted decision does not come back
      Given I have imported the first 9 lines of a chat's log
      When I delete the plan's last decision
      And the log grows to 10 lines and I import it
      Then it adds 0 decisions and 0 late results to the same plan
      And the import warns "decisions have been deleted"

    Scenario: Erasing text leaves no key to test a guess against
      Given I have imported the first 10 lines of a chat's log
      When I erase "no line" from the imported plan
      Then none of the import's keys is left

  @memory
  Rule: Damage costs that piece alone

    Scenario Outline: A log with <damage>
      Given a log of the task "Go" and then <rest>
      When I import the file
      Then the plan's choices are "Go | <reply>"
      And the import warns "<warning>"

      Examples:
        | damage               | rest                                                              | reply | warning                  |
        | a tail of NULs       | {"role": "assistant", "content": "Hi"}\n\0\0\0                    | Hi    | line 3: NUL bytes        |
        | NULs after a tear    | {"role": "assistant", "content": "Hi"}\n{"role": nu\0\0           | Hi    | line 3: the last line    |
        | a tear in an emoji   | {"role": "assistant", "content": "Hi"}\n{"content": "\xf0\x9f     | Hi    | line 3: the last line    |
        | half an escaped pair | {"role": "assistant", "content": "\\ud83d\\ude42\\ud83d"}         | 🙂�   | line 2: half a character |
        | half an emoji        | {"role": "assistant", "content": "Hi\xf0\x9f"}                    | Hi�   | line 2: half a character |

    Scenario: A torn line in the middle is refused
      Given a log of the task "Go" and then {"role": "assi\n{"role": "assistant", "content": "Hi"}
      Then the import is refused with "line 2, column 10: not valid JSON"

  @sqlite
  Rule: Folders

    Scenario: A folder's other files are reported, and a sub-agent's file is read with its run
      Given a folder with the chat "trip", the trajectory "audit" with its sub-agent's file, and notes.txt
      When I import the folder with the command
      Then the command prints:
        """
        trip: added 6 decisions (chat)
        audit: added 5 decisions (atif)
        """
      And the command succeeds, noting "notes.txt"

    Scenario: A broken file holds up no other
      Given a folder with the chat "trip", the trajectory "audit" with its sub-agent's file, and notes.txt
      And the folder has a chat without messages
      Then importing the folder is refused with "empty.json"
      And the store holds only the plans "audit trip"

    Scenario: A partial context is said to be so
      Given a file that holds {"previous_response_id": "r1", "messages": [{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Hi"}]}
      When I import the file as "held"
      Then show, context and the report each say of the last decision "the context is partial: the provider kept"
