"""How a context is stored as what is new in it."""
