"""Why a patient got their verdict: one structure for the terminal, JSON and both pages."""
