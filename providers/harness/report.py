"""The campaign's figures."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from harness.audit import HARMS
from harness.scenario import PHASES, SEQUELS
from harness.trial import HEALED

# A trial's Result, as it comes from a worker.
Trials = list[dict[str, Any]]
FATES = ("settled by the job", "settled after a stop for others", "asked about", "kept as leftovers")


def _fate(create: dict[str, Any]) -> str:
    if create["is_asked_about"]:
        return FATES[2]
    return FATES[0] if create["is_settled_at_once"] else FATES[1] if create["is_settled"] else FATES[3]


def lines(trials: Trials) -> Iterator[str]:
    kubernetes, aws = ([trial for trial in trials if trial["cloud"] == name] for name in ("kubernetes", "aws"))
    generated = [trial for trial in kubernetes if not any(create["has_fixed_name"] for create in trial["creates"])]
    creates = [create for trial in aws for create in trial["creates"]]
    rows = {f"Trials with a {harm}": str(sum(harm in dict(t["harms"]) for t in trials)) for harm in HARMS} | {
        "Kubernetes kills with generated names that heal": _healed(generated),
        **{f"AWS pending creates {fate}": _share([_fate(create) == fate for create in creates]) for fate in FATES},
        "AWS kills during creates that heal": _healed([trial for trial in aws if trial["creates"]]),
    }
    yield from (f"{label:56}{figure}" for label, figure in rows.items())
    for some in filter(None, (kubernetes, aws)):
        yield from _details(some)


def _details(trials: Trials) -> Iterator[str]:
    outcomes = ", ".join(f"{count} {outcome}" for outcome, count in Counter(t["outcome"] for t in trials).items())
    yield ""
    yield f"{trials[0]['cloud']}: {outcomes}"
    for key, label, values in (("phase", "killed in", PHASES), ("sequel", "then", SEQUELS)):
        for value in values:
            yield f"  {f'healed, {label} {value}':54}{_healed([trial for trial in trials if trial[key] == value])}"
    creates = [create for trial in trials for create in trial["creates"]]
    yield f"  {'pending creates':42}{'all':>6}{'asked':>6}{'kept':>6}"
    for type_ in sorted({create["type"] for create in creates}):
        fates = Counter(_fate(create) for create in creates if create["type"] == type_)
        yield f"    {type_.rpartition(':')[2]:40}{fates.total():6}{fates[FATES[2]]:6}{fates[FATES[3]]:6}"


def _healed(trials: Trials) -> str:
    return _share([trial["outcome"] == HEALED for trial in trials])


def _share(answers: list[bool]) -> str:
    return f"{sum(answers)} of {len(answers)} ({sum(answers) / len(answers):.0%})" if answers else "none tried"
