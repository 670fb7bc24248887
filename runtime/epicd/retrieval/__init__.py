"""Knowledge bases at work: kept indexed, searched, and read to runs."""
