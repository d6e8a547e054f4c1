"""The policy for controllers: compare what a user asks for with what a backend holds."""
