@persistent
Feature: Audit
  Entries 0 to 3 record a, b, c and d; 4 is the outcome of b; 5 supersedes c; 6 records e.

  Background:
    Given "prompt" stands for 5000 characters of noise
    And "foreign" stands for a snapshot with hot_context_hash "md5:0" and hot_context_ref "s3://ref"
    And I record "a" with context [<prompt>], metadata {"limit": 100} and native {"id": "reply-1"}
    And I record "b" with context [<prompt>, "second"] and parent_decision_id <a>
    And I record "c" with context [<prompt>, "second", "third"] and depends_on [<b>]
    And I record "d" with context_snapshot <foreign>
    And I record an outcome for "b" with success false and result "late"
    And I supersede "c" with "d"
    And I record "e" with context [<prompt>]
    And I keep the plan's head as "head"

  @memory @persistent
  Scenario: Every change moves the head, and every earlier head still verifies after lawful changes
    When I make these changes, and save the head before and after each:
      | change                                           |
      | record a decision                                |
      | record an outcome for "a" with success true      |
      | correct "b" to "x" because "y"                   |
      | store <an empty snapshot> as the snapshot of "d" |
      | remove the snapshot of "c"                       |
      | delete "a"                                       |
      | delete "b"                                       |
    Then I have 8 different heads, each under 80 characters long
    And the history verifies against each of those heads
    And the last of them is the plan's head, and the one that verifying reports

  @memory @persistent
  Scenario: A head belongs to one history of one plan
    Given I record 9 decisions with plan_id "other"
    Then verifying the plan "other" against the head <head> fails
    And each of these attempts is refused and changes nothing:
      | attempt                                      | error                 | naming |
      | verify the plan against the head "yesterday" | ValidationError       | head   |
      | ask for the head of "nope"                   | ResourceNotFoundError |        |
    When I delete the plan
    Then verifying the plan against the head <head> fails

  @sqlite
  Scenario: A position edited into text is a finding, and no crash
    When someone edits the entries with "SET position = 'junk' WHERE position = 1"
    Then verifying the plan fails

  Scenario Outline: Verifying finds <tampering>, and says where
    Given I ask for the plan
    And I ask for the context of "c"
    And I verify the plan
    When someone edits the entries with "<SQL>"
    Then verifying the plan fails
    And one of the problems that verifying finds mentions <where>

    Examples:
      | tampering              | SQL                                                                                      | where |
      | an edited field        | SET body = replace(body, 'What', 'Who') WHERE position = 1                               | <b>   |
      | an edited context      | SET context_base = 0 WHERE position = 2                                                  | <c>   |
      | an edited outcome      | SET body = replace(body, 'false', 'true') WHERE position = 4                             | <b>   |
      | an edited supersession | SET link = decision_id WHERE position = 5                                                | <c>   |
      | a removed decision     | DELETE WHERE position = 3                                                                | "3"   |
      | a removed first row    | DELETE WHERE position = 0                                                                | "0"   |
      | a removed supersession | DELETE WHERE position = 5                                                                | "5"   |

  Scenario: Verifying finds reordered rows
    When someone edits the entries with "SET position = 109 - position WHERE position IN (4, 5)"
    And someone edits the entries with "SET position = position - 100 WHERE position > 100"
    Then verifying the plan fails

  Scenario: No change to any one stored value goes unnoticed
    Given I record "f" with context "x"
    And I record an outcome for "f" with success true
    And I delete "f"
    And I remove the snapshot of "e"
    And I keep the plan's head as "latest"
    When someone changes or empties each value of each entry in turn, and I verify against <latest> before it is put back
    Then verifying caught over 200 of those changes
    And none of the others changed anything that a user sees
    And the plan's history verifies against the head <latest>

  Scenario: Content erased without a record of the deletion is found
    When someone erases entry 3 the way a delete would, but adds no entry
    Then one of the problems that verifying finds mentions <d>

  Scenario: A saved head finds a cut tail
    When someone edits the entries with "DELETE WHERE position > 4"
    Then the plan's history verifies
    But verifying the plan against the head <head> fails

  Scenario: A saved head finds a wiped plan
    When someone edits the entries with "DELETE WHERE position >= 0"
    Then verifying the plan against the head <head> fails

  Scenario: A saved head finds a history that was edited and hashed again
    When someone edits the entries with "SET body = replace(body, 'What', 'Who') WHERE position = 1"
    And someone computes all the digests again
    Then the plan's history verifies
    But verifying the plan against the head <head> fails

  Scenario: A saved head finds a restored backup, even once it has grown again
    Given a backup of the database
    When I record a decision
    And I keep the plan's head as "later"
    Then the backup verifies against the head <head>
    But verifying the backup against the head <later> fails
    When the backup grows by 2 decisions of its own
    Then verifying the backup against the head <later> fails

  Scenario: Damaged context bytes are an error, never a wrong context
    When someone flips bits in each stored context or cuts it short, and a new service reads every context each time
    Then every read gave the right context or a CorruptRecordError
    And over 20 of the reads gave that error
    And verifying failed whenever a read did

  Scenario: A lost shared chunk is an error, and the decisions can still be deleted
    When someone runs the SQL "DELETE FROM cleveragents_chunks"
    And I close the service and open a new one
    Then reading the context of "c" raises a CorruptRecordError
    And verifying the plan fails
    And "c" has chosen_option "c"
    When I record "f" with context [<prompt>, "second"]
    And I delete the decisions "b, a"
    Then the context of "f" is [<prompt>, "second"]
    And the number of decisions is 4
