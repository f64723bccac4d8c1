@sqlite
Feature: From a complaint to the run, in a terminal

  Rule: Filters narrow down every list

    Background:
      Given the run "a" went: get(ORD-1)=ada@example.com; put(2)=failed; Done
      And the run "b" went: get(ORD-2)=bob@example.com; Done
      And "a" belongs to the user "ada"

    Scenario Outline: <command>
      When I type: cleveragents <command> --json
      Then its JSON names "<found>"

      Examples:
        | command                          | found    |
        | plans                            | a, b     |
        | plans --since 1h --until today   | b, a     |
        | plans --until yesterday          | nothing  |
        | plans --label user=ada           | a        |
        | plans --containing ORD-2         | b        |
        | plans --limit 1                  | b        |
        | find --failed                    | a:2      |
        | find --tool get                  | b:1, a:1 |
        | find ORD --plan a                | a:1      |
        | log a --type tool_invocation     | a:1, a:2 |
        | log a --succeeded --last 3       | a:1      |
        | stats                            | get, put |
        | stats --by label:user --tool get | ada      |

    Scenario: A hit says where the text is
      When I type: cleveragents find ada@example
      Then the command prints:
        """
        a:1 agent calls get(id="ORD-1")
            in result: ada@example.com
        """

    Scenario: Text that only the model saw is found in the context
      Given the shop plan, in which a payment rests on a choice of vendor
      When I type: cleveragents find "40 people" --json
      Then its output has ""found_in":[{"where":"context [0] user","excerpt":"Buy laptops\nfor 40 people"}]"

    Scenario Outline: A mistake is explained: <command>
      When I type: cleveragents <command>
      Then the command fails, saying "<message>"

      Examples:
        | command                     | message                |
        | plans --since 01/02/2027    | --since is ambiguous   |
        | plans --until soon          | --until is not a time  |
        | plans --since 1d --until 2d | must be before --until |
        | stats --by colour           | by must be "tool"      |
        | find x --plan c             | there is no plan 'c'   |

  Rule: An empty answer says what it left out

    Background:
      Given this exchange is imported:
        | who  | says        | result              |
        | user | Pay my bill |                     |
        | pay  | {}          | Error: no such card |

    Scenario Outline: <command>
      When I type: cleveragents <command>
      Then the command succeeds, noting "<note>"

      Examples:
        | command                   | note                                                   |
        | stats --failed            | --failed leaves out 1 outcome whose success is unknown |
        | plans --failed            | --failed leaves out 1 outcome whose success is unknown |
        | find --succeeded          | --succeeded leaves out 1 outcome                       |
        | search "Who paid my bill" | With --any, one is enough                              |

    Scenario: Stats count the unknown outcomes
      When I type: cleveragents stats
      Then the command prints:
        """
        TOOL  COUNT  FAILED  UNKNOWN
        pay       1       0        1
        """

  Rule: Dates are read as people type them

    @memory
    Scenario Outline: In Berlin, "<typed>" is read as it is meant
      Given the local zone is "CET-1CEST,M3.5.0,M10.5.0/3"
      Then "<typed>" runs from <since> to <until>

      Examples:
        | typed                  | since             | until             |
        | 2027-01-05             | 2027-01-04T23:00Z | 2027-01-05T23:00Z |
        | 2027/3/28              | 2027-03-27T23:00Z | 2027-03-28T22:00Z |
        | 2027-01-05 9:30        | 2027-01-05T08:30Z | 2027-01-05T08:30Z |
        | 2027-01-05T09:30-05:00 | 2027-01-05T14:30Z | 2027-01-05T14:30Z |
        | 2027-01-05 09:30 UTC   | 2027-01-05T09:30Z | 2027-01-05T09:30Z |

    @memory
    Scenario: Days and ages count back from now
      Then each weekday is the latest such day, and never today if it is called last
      And "36h" and "1.5 days ago" are 36 hours ago
