"""The store of a service without a database: the same entries, in dicts."""
