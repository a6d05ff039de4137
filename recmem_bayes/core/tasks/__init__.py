"""What can be asked of a person. Each task has a module, with its trees and their probabilities."""

from recmem_bayes.core.tasks import lineup, old_new, paired, ranking, remember_know, similarity, source
from recmem_bayes.core.tasks.task import Task

_MODULES = (old_new, ranking, paired, lineup, remember_know, source, similarity)
TASKS: dict[str, Task] = {task.name: task for module in _MODULES for task in module.TASKS}
