"""The embedded model's part in planning: choosing a tool and writing its calls."""
