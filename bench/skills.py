"""How often a request gets the right skill, or none: python -m bench.skills. The cases are model-labelled."""

import argparse
import json
from collections import Counter
from datetime import UTC, datetime

from bench.cases import HERE

from epicd.config import paths
from epicd.config.skills import SkillFile
from epicd.domain.models import ModelSettings
from epicd.domain.skills import Skill
from epicd.federation.listing import parse_tool
from epicd.models.local import LocalModels
from epicd.planner.shortlist import Shortlist
from epicd.planner.skills.routing import SkillRouter, without_prohibitions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=("tune", "report"), default="report")
    cases = json.loads((HERE / "skills.json").read_text())[parser.parse_args().part]
    skills = [SkillFile(Skill(name, text, ""), "", None, None, {}, False) for name, text in cases["skills"].items()]
    tools = tuple(parse_tool("", one) for one in json.loads((HERE / "security-tools.json").read_text()))
    models = LocalModels(paths.cache_dir(), lambda _what, _seconds: None)
    models.load(ModelSettings(""))
    router, shortlist, counts = SkillRouter(), Shortlist(models.embedder), Counter[str]()
    for label, requests in cases["requests"].items():
        for request in requests:
            asked = without_prohibitions(request, datetime.now(UTC))
            routing = router.route(asked, skills, models.embedder, shortlist.search(asked, tools, 1)[0])
            got = routing.skill.name if routing.skill else ""
            outcome = "right" if got == label else "wrong skill" if got else "no skill"
            counts[f"{'for a skill' if label else 'for none'}: {outcome}"] += 1
            if got != label:
                print(f"{request!r}: {got or routing.reason}, {routing.scores[0]}")
    models.close()
    print(f"{len(skills)} skills, {len(tools)} tools", *(f"{key} {n}" for key, n in sorted(counts.items())), sep="\n")


if __name__ == "__main__":
    main()
