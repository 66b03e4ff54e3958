"""What the user can say about a table."""

from typing import Any, Literal

from ruledx.options import Options, Text, Texts, option


class TableOptions(Options):
    target: Text | None = option(None, "The outcome column.", metavar="COL")
    positive: Texts = option((), "The label that means the condition.", metavar="LABEL")
    negative: Texts = option((), "The label that means no condition.", metavar="LABEL")
    id: Text | None = option(None, "The column that identifies a patient.", metavar="COL")
    drop: Texts = option((), "Leave a column out.", metavar="COL")
    keep: Texts = option((), "Use a column as it is, with no guess about it.", metavar="COL")
    zero_missing: Texts = option((), "Read 0 in this column as a missing value.", metavar="COL")
    missing: Texts = option((), "Read this text or number, such as -999, as a missing value.")
    decimal: Literal["point", "comma"] | None = option(
        None, "The decimal mark, where 1.234 could be either."
    )
    encoding: str | None = option(None, "The text encoding.", metavar="NAME", shown="detected")
    sheet: Text | None = option(None, "The sheet of a workbook.", metavar="NAME")
    # This is a path or a DataFrame. `read_table` checks its type.
    dictionary: Any = option(
        None, "What is known of the columns; see `ruledx dictionary`.", metavar="FILE"
    )
    subgroup: Texts = option((), "Also give the metrics by this column.", metavar="COL")
