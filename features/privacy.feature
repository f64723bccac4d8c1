Feature: Erasure and privacy
  The secret is one lower-case word that does not compress, so a store or a search index would hold it as it is.

  Background:
    Given "secret" stands for "zq7xk2vw9jf4hb8m"

  Scenario: Deleted text is in no live row, and in no byte of the SQLite files
    Given a busy plan in which "holder" alone has the secret, in every field
    And I ask for a search for "vendor"
    Then the secret can be found in the store
    When I delete "holder"
    Then the secret is nowhere in the store
    And the plan's history verifies

  Scenario: A deleted plan's text is nowhere in the store
    Given a busy plan in which "holder" alone has the secret, in every field
    When I delete the plan
    Then the secret is nowhere in the store

  @persistent
  Scenario: A deleted plan's name is nowhere in the database, whichever service closes last
    Given "prompt" stands for 5000 characters of noise
    And I record a decision with plan_id <secret> and context <prompt>
    And I ask for a search for "next"
    When another service deletes the plan <secret> and is closed first
    Then the secret is nowhere in the store

  Scenario: A removed context is nowhere in the store, though later ones were built on it
    Given "prompt" stands for 3000 characters of noise
    And "reply" stands for 100 characters of noise
    And I record "a" with context ["start", <prompt>]
    And I record "b" with context ["start", <prompt>, <secret>, <reply>]
    And I record "c" with context ["start", <prompt>, <reply>, "end"]
    Then the secret can be found in the store
    When I remove the snapshot of "b"
    Then the secret is nowhere in the store
    And the context of "c" is ["start", <prompt>, <reply>, "end"]

  Scenario: The hash of a deleted context goes too, so its text cannot be guessed
    Given I record "a" with context "PIN 1234"
    And "secret" stands for the raw bytes of the hash of "PIN 1234"
    Then the secret can be found in the store
    When I delete "a"
    Then the secret is nowhere in the store

  Scenario: Pruning erases the plans that have been idle, and no others
    Given the clock is set back 40 days
    And I record a decision with plan_id "idle"
    And I record a decision with plan_id "revived"
    And I record "old" with plan_id "reported"
    And the clock is put right
    And I record a decision with plan_id "revived"
    And I record an outcome for "old" with success true
    And I record a decision
    Then the result of pruning with older_than <41 days> is []
    And the result of pruning with older_than <the longest time span> is []
    And the result of pruning with older_than <30 days> and dry_run true is ["idle"]
    And the list of plans is ["idle", "plan", "reported", "revived"]
    When I prune with older_than <30 days>
    Then the call returns ["idle"]
    And the list of plans is ["plan", "reported", "revived"]
    And each of these attempts is refused and changes nothing:
      | attempt                               | error           | naming     |
      | prune with older_than 30              | ValidationError | older_than |
      | prune with older_than <minus one day> | ValidationError | older_than |

  Scenario: Pruning also takes a plan whose decisions were all deleted
    Given the clock is set back 40 days
    And I record "a"
    And I delete "a"
    And the clock is put right
    When I prune with older_than <30 days>
    Then the call returns ["plan"]
    And the next sequence number is 0

  @sqlite
  Scenario: Pruning shrinks the file
    Given the clock is set back 40 days
    And 10 plans each record a context of 300000 characters of new noise
    And the clock is put right
    And I record "a" with context "kept"
    And I close the service and open a new one
    And I note the size of the SQLite files
    When I prune with older_than <30 days>
    Then the SQLite files have shrunk to under a fifth
    And the context of "a" is "kept"

  @sqlite
  Scenario: SQLite files are readable by their owner only
    When a service records in a new file while the umask allows everything
    Then every file that it made has the mode 600

  Scenario: Text is redacted before it is hashed or stored
    Given a service that redacts <secret> as "***"
    And "artifact" stands for an artifact with artifact_path <secret>
    And "quote" stands for a Pydantic model with vendor <secret> and price 1
    And "snapshot" stands for a snapshot with hot_context_ref <secret>, relevant_resources [<secret>] and actor_state_ref <secret>
    And "replacement" stands for a snapshot with hot_context_hash "h" and hot_context_ref <secret>
    When I record "a" with:
      | field                   | value                            |
      | question                | <secret>                         |
      | chosen_option           | <secret>                         |
      | rationale               | <secret>                         |
      | alternatives_considered | [<secret>]                       |
      | actor                   | <secret>                         |
      | actor_reasoning         | <secret>                         |
      | artifacts_produced      | [<artifact>]                     |
      | metadata                | {"zq7xk2vw9jf4hb8m": [<secret>]} |
      | context                 | [{"zq7xk2vw9jf4hb8m": <quote>}]  |
      | context_snapshot        | <snapshot>                       |
    And I record an outcome for "a" with success false, result {"k": <secret>} and error <secret>
    And I correct "a" to <secret> because <secret>, with actor <secret>
    And I name the new decision "correction"
    And I ask for a search for "x"
    And I store <replacement> as the snapshot of "correction"
    And I ask for the value of a step "echo" that echoes <secret>
    Then the context of "a" is [{"***": {"vendor": "***", "price": 1.0}}]
    And "a" has question "***"
    And the snapshot of "a" has the hash of its stored context
    And the secret is nowhere in the store
    And the plan's history verifies

  Scenario: Redaction leaves ids, plan names and types alone, and keeps both values when keys collide
    Given a service that redacts every text as "x"
    And I record "a"
    When I record "b" with parent_decision_id <a>, corrects_decision_id <a> and context {"k": 1, "l": 2}
    Then "b" has plan_id "plan" and corrects_decision_id <a>
    And the list of values in the context of "b" is [1, 2]

  Scenario: Redaction does not change what a step returns from run to run
    Given a service that redacts any text that starts with "sk-" as "***"
    When I keep the value of a step "key" that returns "sk-1" as "first value"
    Then the value of a step "key" that returns "sk-1" is <first value>

  Scenario: Redaction does not hide a changed argument from a run
    Given a service that redacts any text that starts with "sk-" as "***"
    When I ask for the value of a step "use" that counts the characters of "sk-1"
    Then the call returns 4
    And the value of a step "use" that counts the characters of "sk-22" is 5
    And the value of a step "use" that counts the characters of "sk-1" is 4

  Scenario: A redactor that fails stores nothing
    Given a service whose redactor raises an error for "boom" and returns no text for "none"
    Then a decision with any of these values is refused and changes nothing:
      | field     | value    | error           | naming |
      | context   | ["boom"] | ValidationError | redact |
      | rationale | "none"   | ValidationError | redact |

  Scenario: No error or log line shows recorded content
    Given I record "a" with question "hunter2" and context "hunter2"
    And I record an outcome for "a" with success true and result "hunter2"
    And "encoded" stands for the bytes of "hunter2"
    And "mismatch" stands for a snapshot with hot_context_hash "hunter2"
    When each of these attempts is refused while everything is logged:
      | attempt                                                                               |
      | record a decision with chosen_option "hunter2", context "hunter2" and decision_id <a> |
      | record a decision with chosen_option "hunter2" and expected_sequence 9                |
      | record a decision with chosen_option "hunter2" and confidence_score "hunter2"         |
      | record a decision with chosen_option "hunter2" and decision_type "hunter2"            |
      | record a decision with chosen_option "hunter2\ud800"                                  |
      | record a decision with alternatives_considered "hunter2"                              |
      | record a decision with artifacts_produced ["hunter2"]                                 |
      | record a decision with context ["hunter2", <encoded>]                                 |
      | record a decision with context "hunter2" and context_snapshot <mismatch>              |
      | record a decision with metadata "hunter2"                                             |
      | record an outcome for "a" with success false and error "hunter2"                      |
      | run a step "key" on the arguments ["hunter2", <a bare object> ]                       |
    Then no error, traceback or log line of theirs shows "hunter2"
