"""From a parsed citation to a mined rule, and whether it is a reason for this patient."""
