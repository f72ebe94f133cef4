class Error(Exception):
    """Bad input or usage. `code` is stable, and has an entry in docs/errors.md."""

    __module__ = "headrace"

    def __init__(self, code: str, text: str) -> None:
        super().__init__(code, text)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


def error(code: str, message: str) -> Error:
    return Error(code, f"error[{code}]: {message}")
