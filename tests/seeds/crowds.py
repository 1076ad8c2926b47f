"""A lab that one fault slowed, with more faults beside that one and only the control runs of a large lab."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cases import Case
from dice import Dice, Map
from trials import (AS_IF_LARGE, KINDS, UNMEASURED, Trial, did_no_harm, ends_of, lies_on, random_fault, result_of,
                    with_faults)

BYSTANDERS = 5  # faults that are drawn to stand beside the costly one


@dataclass
class Crowd:
    case: Case
    result: Map
    costly: Map | None  # its one fault that does harm alone, if it has only one
    unfounded: list[Map]  # findings that blame faults without which no flow does better


def draw_bystanders(dice: Dice, trial: Trial) -> list[Map]:
    """Each has a link to itself, so that a finding's link tells which fault it means."""
    faults = [trial.fault]
    for _ in range(BYSTANDERS):
        fault = random_fault(dice, dice.choice(KINDS), trial.case, trial.healthy)
        if not any(ends_of(fault) <= ends_of(other) or ends_of(other) <= ends_of(fault) for other in faults):
            faults.append(fault)
    return faults[1:]


def unfounded_in(weft: Path, case: Case, result: Map) -> list[Map]:
    def is_unfounded(finding: Map) -> bool:
        rest = [fault for fault in case.faults if not any(lies_on(fault, link) for link in finding["links"])]
        return did_no_harm(result_of(weft, with_faults(case, rest), *UNMEASURED), result)

    return [finding for finding in result["findings"] if finding["fault"] and is_unfounded(finding)]


def crowds_of(weft: Path, trial: Trial) -> Iterator[Crowd]:
    """The first has only the bystanders that are harmless alone, and the second has them all."""
    def crowd(bystanders: list[Map], costly: Map | None) -> Crowd:
        case = with_faults(trial.case, [*bystanders, trial.fault])
        result = result_of(weft, case, *AS_IF_LARGE)
        return Crowd(case, result, costly, unfounded_in(weft, case, result))

    drawn = draw_bystanders(Dice(f"bystanders {trial.case.lab['seed']}"), trial)
    harmless = [fault for fault in drawn
                if did_no_harm(trial.healthy, result_of(weft, with_faults(trial.case, [fault]), *UNMEASURED))]
    if harmless:
        yield crowd(harmless, trial.fault)
    if harmless != drawn:
        yield crowd(drawn, None)
