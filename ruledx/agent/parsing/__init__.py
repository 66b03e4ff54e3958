"""From the text of a reply to an outcome and parsed citations. All in linear time."""
