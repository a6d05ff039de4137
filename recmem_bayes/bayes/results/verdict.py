"""Whether a posterior's chains converged, in a sentence."""

import pandas as pd

from recmem_bayes.bayes.results.convergence import STANDARD
from recmem_bayes.bayes.results.datatree import Posterior, group_of, with_people

NAMED_PEOPLE = 5


def people_table(posterior: Posterior) -> pd.DataFrame:
    """The group `diagnostics`, with a row per person."""
    table = with_people(group_of(posterior, "diagnostics")).to_dataframe().reset_index()
    return table.astype({"id": str, "converged": bool, "problem": str})


def verdict(posterior: Posterior) -> tuple[bool, str]:
    """Whether the chains converged, and a sentence that says so or says for whom they did not."""
    people, overall = people_table(posterior), posterior["diagnostics"].attrs.get("problem")
    failed = people[~people["converged"]]
    if failed.empty and not overall:
        whom = "" if len(people) == 1 else f" for all {len(people)} people"
        return (
            True,
            f"The chains converged{whom}{'' if overall is None else ' and the population'}: {STANDARD}.",
        )
    cases = [f"the population ({overall})"] if overall else []
    cases += [f"person {row.id} ({row.problem})" for row in failed.head(NAMED_PEOPLE).itertuples()]
    cases += [f"{len(failed) - NAMED_PEOPLE} more people"] if len(failed) > NAMED_PEOPLE else []
    rest = len(people) - len(failed)
    others = f" The chains converged for the other {rest}." if rest and overall is None else ""
    return False, f"Do not rely on the posterior of {', '.join(cases)}.{others}"
