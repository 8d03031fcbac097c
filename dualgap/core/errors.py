"""The errors that name a fault in the user's input."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the next step."""


class LimitError(InputError):
    """The input is past a stated limit."""


class OptionsNeededError(InputError):
    """A refusal that these further words on the command line would settle."""

    words: tuple[str, ...] = ()
