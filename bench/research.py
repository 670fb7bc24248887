"""How well research tells agreement from contradiction. See docs/how-to/research.md."""

import json
from collections import Counter
from pathlib import Path

from epicd.config.paths import cache_dir
from epicd.domain.models import Embedder
from epicd.models.embeddings import MiniLM
from epicd.research.sentences import AGREE, SentenceComparer, parse_sentence

PAIRS = Path(__file__).with_name("research-pairs.jsonl")
LABELS = ("agree", "contradict", "unrelated")


def main() -> None:
    pairs = [json.loads(line) for line in PAIRS.read_text().splitlines()]
    for title, embedder in (("Words alone", None), ("With the embedding model", MiniLM(cache_dir()))):
        found = Counter((pair["label"], judged(pair["first"], pair["second"], embedder)) for pair in pairs)
        print(f"\n{title}: {sum(found[label, label] for label in LABELS)} of {len(pairs)} right")
        print(f"{'labelled':12}" + "".join(f"{'as ' + label:>15}" for label in LABELS))
        for label in LABELS:
            print(f"{label:12}" + "".join(f"{found[label, taken]:15}" for taken in LABELS))


def judged(first: str, second: str, embedder: Embedder | None) -> str:
    comparison = SentenceComparer(embedder)
    comparison.embed([first, second])
    relation = comparison.relation(parse_sentence(first), parse_sentence(second))
    return "unrelated" if relation is None else "agree" if relation == AGREE else "contradict"


if __name__ == "__main__":
    main()
