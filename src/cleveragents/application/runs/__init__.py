"""Plans written as steps, which are reused while their decisions stand."""
