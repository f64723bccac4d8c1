@persistent
Feature: Listing a plan leaves its results in the database
  A tool's result can be megabytes long, and neither a tree nor a log shows it.

  Background:
    Given the plan "files", in which 20 calls each returned a different 1 MB

  Scenario: The command line draws and lists the plan in less memory than a few results take
    When I measure the memory that these commands take:
      | command                     |
      | tree files                  |
      | tree files --format mermaid |
      | log files                   |
    Then each output names 20 calls, and took under 3 MB

  Scenario: A tree that bridges a deleted decision does not load results either
    Given the first call of the plan "files" is deleted
    When I measure the memory that format_tree takes for "files" on a newly opened service
    Then each output names 19 calls, and took under 3 MB
