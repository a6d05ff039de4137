"""The scores that each task's papers report."""

from collections import defaultdict
from collections.abc import Callable

from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import ROC_TASKS
from recmem_bayes.studies.measures import old_new
from recmem_bayes.studies.measures.table import Measures, Settings, shares

# A task that has no scores of its own gets the share of each response.
MEASURES: dict[str, Callable[[Data, Settings], Measures]] = defaultdict(
    lambda: shares, dict.fromkeys(ROC_TASKS, old_new.measures)
)
