"""Finding and counting across plans, from facts that trail the journal."""
