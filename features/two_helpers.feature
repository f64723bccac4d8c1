@memory @frameworks
Feature: Corrections in two sub-agents

  Scenario: A refusal in the first does not cost the second its correction
    Given a surveyor whose inspector has had one helper count "bolts", and then another "nuts"
    And its task was corrected to "Survey the shelf" and re-run
    When a person has the surveyor count "screws" in place of "bolts"
    And a person has the surveyor count "washers" in place of "nuts"
    And the survey is re-run, and refused at "note"
    Then a re-run of the survey that may repeat "note" answers "3 screws, 3 washers"
