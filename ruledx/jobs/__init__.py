"""One lifecycle (check, plan, claim, work, finish), and each job that runs on it."""
