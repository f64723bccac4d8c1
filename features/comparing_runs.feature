Feature: Compare two runs
  In a script, ";" parts the turns and "&" the calls of one turn. A call is written "tool(argument)=result".

  @memory
  Scenario Outline: <promise>
    Given the run "a" went: <first>
    And the run "b" went: <second>
    Then comparing "a" with "b" gives: <steps>

    Examples:
      | promise                                     | first               | second                       | steps                      |
      | Ids and times make no difference            | get(1)=x; Done      | get(1)=x; Done               | same, same, same           |
      | Other arguments make a changed step         | get(1)=x; Done      | get(2)=x; Done               | same, arguments, same      |
      | So does another result, and another reply   | get(1)=x; Done      | get(1)=y; Sorry              | same, result, text         |
      | Another tool is another step                | get(1)=x; Done      | put(1)=x; Done               | same, removed, added, same |
      | A retry is added, and the rest still aligns | get(1)=x; put(1)=x  | get(9)=y; get(1)=x; put(1)=x | same, added, same, same    |
      | Parallel calls may come in any order        | get(1)=x & put(2)=y | put(2)=y & get(1)=x          | same, same, same           |
      | A changed parallel call finds its partner   | get(2)=x & get(1)=y | get(2)=x & get(3)=y          | same, same, arguments      |
      | The order of turns counts                   | get(1)=x; put(2)=y  | put(2)=y; get(1)=x           | same, removed, same, added |

  Scenario: Only what stands is compared
    Given the run "a" went: get(1)=x; Done
    And the run "b" went: get(1)=x; Sorry
    When the last reply of "b" is corrected to "Done"
    Then comparing "a" with "b" gives: same, same, same
    And they part nowhere

  @memory
  Scenario: Sub-agents are compared each with its own, and runs part inside the call whose result differs
    Given in "a", the sub-agents "cars, rooms" take turns, and "rooms" answers "Hilton"
    And in "b", the sub-agents "rooms, cars" take turns, and "rooms" answers "Ibis"
    Then comparing "a" with "b" gives: same, same, same, same, result, same, text
    And they part where the second says "Ibis"

  @memory
  Scenario: The steps of a program are matched by key
    Given the program "a" quotes for "Acme, Globex" with the quantity 1
    And the program "b" quotes for "Globex, Acme, Initech" with the quantity 2
    Then comparing "a" with "b" gives: arguments, added, arguments

  @memory
  Scenario: What the user said in an imported chat counts, though no decision records it
    Given the imported chat "a", in which the user answers "Order 17"
    And the imported chat "b", in which the user answers "Order 18"
    Then comparing "a" with "b" gives: same, same, user_said

  @memory
  Scenario: Long runs that repeat themselves still align
    Given "a" polls 400 times, and "b" too but for one call of another tool in the middle and one at the start
    Then comparing "a" with "b" finds 401 same steps and 2 added

  @memory
  Scenario: Any two runs are shown whole
    Then comparing any two runs shows each step once, and finds no difference between a run and itself

  @sqlite
  Scenario: The command says where two runs part
    Given the run "a" went: get(1)=full; Done
    And the run "b" went: get(1)=empty; put(2)=ok; Sorry
    When I type: cleveragents diff a b
    Then the command prints:
      """
      - a
      + b
      They first part at #1 of the first and #1 of the second.
      Steps: 1 same, 2 changed, 1 added.

        #0 #0 user: Help
      ~ #1 #1 agent calls get(id="1")
              changed result
              - full
              + empty
      +    #2 agent calls put(id="2")
      - #2 #3 agent: Done
      +       agent: Sorry
      """
    When I type: cleveragents diff a b --json
    Then its output has ""parts_at":1,"calls_part_at":1"
    When I type: cleveragents diff a c
    Then the command fails, saying "'a' is a plan and 'c' is not"

  Scenario: A plan that does not exist is not taken for an empty one
    Given the run "a" went: Done
    Then comparing "a" with "c" is refused, saying "there is no plan 'c'"
