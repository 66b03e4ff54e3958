"""From the text of a reply to an outcome and parsed citations. Every step takes linear time."""
