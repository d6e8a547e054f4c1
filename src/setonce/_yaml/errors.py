"""The error that the readers of YAML and JSON raise."""


class UnreadableError(Exception):
    """A problem in a text, and its position. The message never quotes the text."""

    def __init__(self, problem: str, index: int) -> None:
        super().__init__(problem)
        self.index = index
