"""The logs that coding agents write as they run."""
