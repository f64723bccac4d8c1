Feature: Exporting a plan

  Rule: Our own format is a backup, and the way from one back end to another

    Scenario: A plan with every kind of entry arrives equal on any back end
      Given a plan to export with outcomes, a correction, a replaced snapshot and an erased decision
      When I export it as jsonl
      Then it imports into memory and from there into a new store, with equal decisions, contexts and head
      And importing it where it came from adds nothing
      And the export holds no field of the erased decision

    @sqlite
    Scenario: The file grows with what is new, not with the sum of the contexts
      Given imported chats of 20 and 200 turns
      When I export each chat as jsonl and as atif
      Then each export is smaller than 3 times its chat's last context

    Scenario: A changed, cut or reordered file is refused whole
      Given a plan to export with outcomes, a correction, a replaced snapshot and an erased decision
      When I export it as jsonl
      Then no change to a line of it verifies or imports

    @memory
    Scenario: The file is read as people save it
      Given a plan to export with outcomes, a correction, a replaced snapshot and an erased decision
      When I export it as jsonl
      Then it gives the same head with a byte order mark, CRLF or blank lines

    Scenario: An export neither takes another name nor joins another history
      Given a plan to export with outcomes, a correction, a replaced snapshot and an erased decision
      When I export it as jsonl
      Then importing it under another name, or over a different plan of its name, changes nothing

  @memory
  Rule: ATIF is for other tools

    Scenario: A chat comes out as the conversation that it was
      Given a chat file named "trip"
      When I import the file
      Then its valid ATIF export has the steps:
        | source | message                       | calls          | results       |
        | system | Be brief.                     |                |               |
        | user   | Weather and trains in Zürich? |                |               |
        | agent  | Looking both up.              | weather trains | rain, no line |
        | agent  | Rain, and no trains.          |                |               |
        | user   | And tomorrow?                 |                |               |
        | agent  |                               | weather        | sun           |
        | agent  | Sun.                          |                |               |
        | user   | Thanks.                       |                |               |
      And importing that export gives the same tree and outcomes

    Scenario: Sub-agents are embedded under their calls
      Given a trajectory with an embedded sub-agent, a sub-agent in a file, and a continuation
      When I import the file
      Then its valid ATIF export has the steps:
        | source | message                              | calls    | results     |
        | user   | Audit                                |          |             |
        | agent  |                                      | delegate | handed over |
        | agent  | All clear                            |          |             |
        | system | compaction: the context starts again |          | Summary     |
        | agent  | All clear                            |          |             |
        | user   | Go on                                |          |             |
        | agent  | Signed off                           |          |             |
      And importing that export gives the same tree and outcomes

    Scenario: A live conversation with a sliding window has each message once
      Given a live conversation whose model sees the prompt "Obey" and the last 4 messages
      When the user says "Again" 3 times, and each time the model calls "ping" and gets a numbered pong
      Then the valid ATIF export of that plan has the steps:
        | source | message | calls | results     |
        | system | Obey    |       |             |
        | user   | Again   |       |             |
        | agent  |         | ping  | {"pong": 0} |
        | user   | Again   |       |             |
        | agent  |         | ping  | {"pong": 1} |
        | user   | Again   |       |             |
        | agent  |         | ping  | {"pong": 2} |

    Scenario: A framework's own messages and tools take the format's form
      Given the user said "Go", and the model answered "Gone" with the tools [{"name": "ping"}] and these messages:
        """
        [{"kind": "request", "parts": [
          {"part_kind": "system-prompt", "content": "Obey"},
          {"part_kind": "user-prompt", "content": "Go"}
        ]}]
        """
      Then the valid ATIF export of that plan has the steps:
        | source | message | calls | results |
        | system | Obey    |       |         |
        | user   | Go      |       |         |
        | agent  | Gone    |       |         |
      And that export defines the tools [{"type": "function", "function": {"name": "ping"}}]

    Scenario: Images and audio stay media, and other data becomes text
      Given a tool call to export, whose result is:
        """
        [
          {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
          {"type": "audio", "source": {"media_type": "audio/mp3", "path": "a.mp3", "duration_sec": 1.5}},
          {"n": 1}
        ]
        """
      Then its valid ATIF export gives that result as:
        """
        [
          {"type": "image", "source": {"media_type": "image/png", "path": "data:image/png;base64,AAAA"}},
          {"type": "audio", "source": {"media_type": "audio/mpeg", "path": "a.mp3", "duration_sec": 1.5}},
          {"type": "text", "text": "{\"n\": 1}"}
        ]
        """

    Scenario: Reading only what a context adds gives the whole context
      Given 60 random series of requests, whose messages grow and shrink and whose other fields come and go
      When the export reads each series, one request after another
      Then each request is read exactly as it was recorded

    Scenario: A hand-recorded plan keeps its alternatives and corrections
      Given a plan to export with outcomes, a correction, a replaced snapshot and an erased decision
      Then its valid ATIF export names the alternatives and the correction, and not the erased decision

    Scenario: Any plan gives a valid trajectory
      Given 50 random plans with any types, parents, metadata, contexts and results
      When I export each of them as valid ATIF
      Then each trajectory names every decision of its plan
      And each trajectory imports again without a warning

  @sqlite
  Rule: The file is private and whole

    Scenario Outline: A failed <format> export leaves the earlier file
      Given a plan to export with outcomes, a correction, a replaced snapshot and an erased decision
      When I export it as <format>
      Then only its owner can read the export
      And an interrupted <format> export, or one of an unknown plan, leaves the folder as it was

      Examples:
        | format |
        | jsonl  |
        | atif   |

    Scenario: An export never replaces a database or a folder
      Given a plan to export with outcomes, a correction, a replaced snapshot and an erased decision
      Then exporting it onto the database, onto a folder or into a missing folder is refused
