"""Models and rules. Nothing here does I/O, or knows how anything is stored or shown."""
