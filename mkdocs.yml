site_name: cleveragents
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - index.md
  - quickstart.md
  - How-to:
      - how-to/frameworks.md
      - how-to/opentelemetry.md
      - how-to/import-export.md
      - how-to/investigate.md
      - how-to/viewer.md
      - how-to/report.md
      - how-to/replay.md
      - how-to/corrections.md
      - how-to/testing.md
      - how-to/production.md
      - how-to/audit.md
  - Reference:
      - reference/decision_service.md
      - reference/steps.md
      - reference/cli.md
      - reference/imported_formats.md
      - reference/database_schema.md
      - reference/performance.md
  - Design:
      - architecture.md
      - adr/ADR-033-decision-recording-protocol.md
      - adr/ADR-034-context-storage.md
      - adr/ADR-035-search.md
      - adr/ADR-036-replay.md
      - adr/ADR-037-facts.md
      - contributing.md
