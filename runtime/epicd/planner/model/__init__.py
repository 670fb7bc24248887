"""How the embedded model chooses a tool and writes its calls."""
