"""The error and the warning that users are meant to see."""


class RuledxError(ValueError):
    """A problem that the user can fix. The message names the cause and the remedy.

    Examples
    --------
    >>> import ruledx
    >>> try:
    ...     ruledx.mine(max_rules=0)
    ... except ruledx.RuledxError as error:
    ...     print(error)
    max_rules (--max-rules) must be a whole number from 2 to 10,000; got 0.
    """


class DataWarning(UserWarning):
    """A finding of the data checks, such as a leak. The commands print these as "Data checks".

    A rule list's caveat, such as that it cannot be told from chance, is one too.

    Examples
    --------
    >>> import warnings
    >>> import ruledx
    >>> warnings.simplefilter("ignore", ruledx.DataWarning)  # once you have read them
    """
