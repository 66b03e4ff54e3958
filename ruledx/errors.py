"""The one error type that users are meant to see."""


class RuledxError(ValueError):
    """A problem the user can fix. The message names the cause and the remedy."""
