"""What PostgreSQL needs beyond the shared statements."""
