"""How people see and change the record: the command, terminal text, web pages and notebook cards."""
