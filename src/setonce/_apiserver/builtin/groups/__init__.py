"""One file for each API group: its kinds' defaults and update rules, in a table called KINDS."""
