"""What a runner prints."""

from headrace._convert import Listener


class Messages(Listener):
    """Each step goes through the earlier stages again, whose notes are worth reading only once."""

    def __init__(self) -> None:
        super().__init__(quiet=False)
        self._notes: set[str] = set()

    def report(self, is_note: bool, message: str) -> None:
        if message not in self._notes:
            super().report(is_note, message)
        if is_note:
            self._notes.add(message)

    def note(self, code: str, message: str) -> None:
        self.report(True, f"note[{code}]: {message}")

    def ignore(self, **arguments: object) -> None:
        for name, value in arguments.items():
            if value is not None and value is not False:
                self.note("argument-ignored", f"`{name}` has no effect in headrace")
