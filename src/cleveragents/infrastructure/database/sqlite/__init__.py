"""What SQLite needs beyond the shared statements."""
