from .protocol import ErrorCode


class SupermuxError(Exception):
    """A call or a task has failed. Branch on its `code`; later versions add more."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
