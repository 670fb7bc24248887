"""What the runtime checks of any planned call: its sources, its support in the request, and its doubts."""
