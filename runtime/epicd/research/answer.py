"""Formats a research report as text. Source text is quoted, so it cannot pass for a line of the answer."""

import json

from epicd.domain.values import Json

_STOP_REASONS = {
    "expired": "its time, or an approval's, ran out",
    "confident": "that is enough",
    "budget": "the budget allows no more",
    "calls": "the run may make no more calls",
    "tier": "the fast tier asks no premium source",
    "exhausted": "there is no source left to ask",
}


def format_report(report: Json) -> str:
    numbers = {claim["id"]: number for number, claim in enumerate(report["claims"], 1)}
    lines = [] if numbers else ["Nothing was found that is relevant to the question."]
    for claim in report["claims"]:
        lines.append(f"{numbers[claim['id']]}. {_quoted(claim['text'])} (confidence {claim['confidence']:.2f})")
        lines += [f"   Source: {_format_citation(item)}" for item in claim["citations"]]
        for other in claim["contradictions"]:
            earlier = f"{_quoted(other['text'])}, found earlier in {other['run']}"
            lines.append(f"   Contradicts {numbers.get(other['claim'], earlier)}: {other['why']}.")
    lines += [
        "",
        f"Confidence is {report['confidence']:.2f}, and the {report['tier']} tier wants {report['enough']:.2f}. "
        f"It stopped because {_STOP_REASONS[report['stopped']]}.",
        *(f"Asked {item['tool']}{_for(item['query'])}: {item['outcome']}." for item in report["asked"]),
        *(f"Skipped {item['tool']}{_for(item['query'])}: {item['reason']}." for item in report["skipped"]),
        *([f"Not asked: {', '.join(report['not_asked'])}."] if report["not_asked"] else []),
        *([f"It cost ${report['cost']:.4f}."] if report["cost"] else []),
        *(f"Warning: {warning}" for warning in report["warnings"]),
    ]
    return "\n".join(lines)


def _format_citation(citation: Json) -> str:
    where = ", ".join(_quoted(citation[part]) for part in ("title", "location") if citation[part])
    return f"{where} ({citation['source']}, {citation['date'] or 'undated'})".lstrip()


def _for(query: str | None) -> str:
    return f" for `{query}`" if query else ""


def _quoted(text: str) -> str:
    return json.dumps(" ".join(text.split()), ensure_ascii=False)
