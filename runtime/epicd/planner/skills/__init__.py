"""Following the steps of a skill without a model."""
