Feature: A database can be sharded by plan
  On one server the tables are split into partitions by plan, in the layout that they have on Citus.
  When the tests are pointed at a Citus cluster, they are really distributed.

  @postgres
  Rule: Each plan is whole in one shard

    Background:
      Given a database of one server, in which 8 plans share a long prompt and a large result

    Scenario: Nothing changes for a service that was running, or for the SQL view
      When the database is split by plan
      Then each plan, context and row of the SQL view is as it was
      When that service records the same prompt and result in a new plan, and deletes all the others
      Then the new plan has both, and verifies

    Scenario: A call that knows its plan touches no other shard
      When the database is split by plan
      Then while every other shard is locked, each way of writing to one plan and of reading it works
      But listing the plans then fails for a lock

    @frameworks
    Scenario: Recording, correcting and replaying an agent touches no other shard
      When the database is split by plan
      And I delete every plan
      Then while every other shard is locked, an agent is recorded, corrected, run again and replayed

    Scenario: An id is given once, whatever the shard
      When the database is split by plan
      Then an id that the library made in one plan is refused in each of the others
      And in each of 20 races for one id between two plans, one is refused as a duplicate

    Scenario: A host's own transaction can be joined
      When the database is split by plan
      Then a decision with that prompt is undone by a host's rollback, and kept by its commit

    Scenario: Random calls
      When the database is split by plan
      And I delete every plan
      And I make 3 random sequences of up to 30 calls, on the store and on the model
      Then after every call they agreed on its answer, and on the plans' decisions, contexts, trees and numbering

    @citus
    Scenario: The command distributes once, and leaves nothing on the coordinator
      When I type: cleveragents distribute --shards 6
      Then its output has "Distributed by plan."
      And the journal has 6 shards, and the coordinator's own tables are empty
      When I type: cleveragents distribute
      Then its output has "distributed already"
      And a service on a worker is told to connect to the coordinator

    @citus
    Scenario: A dump is restored into a new database, and distributed again
      When the database is split by plan
      And its dump is restored into a new database
      And I type: cleveragents distribute --shards 3
      Then the journal has 3 shards, and the coordinator's own tables are empty
      And each plan, context and row of the SQL view is as it was

    @citus
    Scenario: Writers go on while the database is distributed and their workers' connections are cut
      When 4 threads record while the database is split by plan, and its workers' connections are cut 20 times
      Then each of their plans holds exactly what its writer was told

    @citus
    Scenario Outline: A commit that a worker finishes after it was cut off is known to be kept
      When the database is split by plan
      And <writer> records "late", and its worker is cut off and takes a second to commit
      Then the number of decisions is 2

      Examples:
        | writer      |
        | a block     |
        | a lone call |

  Rule: It needs Citus

    @sqlite
    Scenario: A file cannot be distributed
      Then distributing is refused, naming "only PostgreSQL with Citus"

    @postgres @citus
    Scenario: A coordinator without workers is not given the shards
      Given a new database of the cluster, to which no worker was added
      Then distributing is refused, naming "citus_add_node"

    @postgres @own_server
    Scenario: A server without Citus is left as it was
      Given I record "a"
      Then distributing is refused, naming "CREATE EXTENSION citus"
      And the plan lists "a"
