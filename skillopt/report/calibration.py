"""Two judges' agreement in plain words, on stdout."""

from skillopt.judge.agreement import Calibration

_GOOD_AGREEMENT = 0.8


def print_calibration(result: Calibration) -> None:
    print(f"Run {result.run_id}: {result.first_judge} and {result.second_judge} on {result.trials} trials.\n")
    width = max(len("dimension"), *(len(dimension.name) for dimension in result.dimensions))
    print(f"{'dimension':{width}}  within 1  exact  second - first")
    for each in result.dimensions:
        print(f"{each.name:{width}}  {each.within_one:8.0%}  {each.exact:5.0%}  {each.mean_difference:+14.2f}")
    if result.findings_agreement is not None:
        print(f"\nThey agree on {result.findings_agreement:.0%} of the expected findings.")
    if result.disagreements:
        print("\nWorst disagreements:")
    for found in result.disagreements:
        print(f"- {_plain(found.task)}, {found.dimension} (trial {found.trial_id[:8]})")
        print(f"    first  {found.first.score:g}: {_plain(found.first.reason)}")
        print(f"    second {found.second.score:g}: {_plain(found.second.reason)}")
    print(f"\n{_advice(result)}")
    for warning in result.warnings:
        print(f"warning: {_plain(warning)}")
    print("Cost: unknown." if result.cost_usd is None else f"Cost: ${result.cost_usd:.2f}.")
    if result.scripted:
        print("These figures come from a scripted model, not a real one.")


def _advice(result: Calibration) -> str:
    weak = ", ".join(each.name for each in result.dimensions if each.within_one < _GOOD_AGREEMENT)
    if not weak:
        return f"On every dimension, the judges are within 1 point on {_GOOD_AGREEMENT:.0%} of the trials or more."
    return f"The judges often differ on {weak}. Say what earns each score in quality_dimensions.<name>.criteria."


def _plain(text: str) -> str:
    """On one line, and with no character that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)
