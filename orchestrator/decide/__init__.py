"""From a model to a decision: its inputs' effects, their best settings, and what to run next."""
