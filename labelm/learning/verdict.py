"""One sentence on what a machine's score shows, beside its baselines on the same rows."""

from collections.abc import Mapping

from labelm.learning.differences import Difference

ALSO_TO_BEAT = {
    "majority": "the commonest class",
    "mean": "the training rows' mean",
    "last_value": "the last value",
    "same_rule": "its own rule without the optics",
    "no_mixing": "its own rule without mixing",
}
"""To beat a linear rule is no merit of the light's if one of these does as well."""


def verdict(differences: Mapping[str, Difference], *, speaks_of_light: bool) -> str:
    """Returns the verdict, given the machine's difference from `linear` and from any of `ALSO_TO_BEAT`.

    `speaks_of_light` is False where a user's code made the fields, since its share is then unknown.
    """
    if differences["linear"].is_worse:
        return "The best linear rule does better than the machine on these rows."
    if not differences["linear"].is_better:
        subject = "light" if speaks_of_light else "machine"
        return f"These rows do not show that the {subject} adds anything to the best linear rule."
    unbeaten = [name for name in ALSO_TO_BEAT if name in differences and not differences[name].is_better]
    if not unbeaten:
        return "The machine beats the best linear rule on these rows."
    rivals = " or ".join(ALSO_TO_BEAT[name] for name in unbeaten)
    finding = f"The machine beats the best linear rule, but is not shown to beat {rivals}."
    if speaks_of_light:
        return f"{finding} These rows do not show that the light adds anything."
    return finding
