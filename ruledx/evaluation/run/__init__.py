"""The main job, verdicts for new patients, and the folder that both write."""
