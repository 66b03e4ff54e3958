"""What jobs keep on disk: typed records, a job's identity, and the output folder."""
