"""Reading source monitoring: items from two sources and new ones, each judged as one of the three."""

import itertools
import re

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW
from recmem_bayes.core.tasks import source
from recmem_bayes.core.tasks.source import LABELS, SOURCE
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.trees import in_conditions
from recmem_bayes.io.counting.wide import lengthened
from recmem_bayes.io.inference import roles
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import option
from recmem_bayes.io.table import Table, plain
from recmem_bayes.io.tasks import reader
from recmem_bayes.io.words import NEW_WORDS, OLD_WORDS


def _nine_columns(table: Table) -> list[str]:
    """Headings such as AA, AB, AN, BA, …, NN: a letter for the item, then one for the response."""
    pairs = {plain(name): name for name in table.cells if re.fullmatch("[a-z]{2}", plain(name))}
    sources = [pair[0] for pair in pairs if pair[0] == pair[1] != "n" and f"{pair[0]}n" in pairs]
    cells = ["".join(cell) for cell in itertools.product([*sorted(sources), "n"], repeat=2)]
    return [pairs[cell] for cell in cells] if len(sources) == 2 and set(cells) <= set(pairs) else []


def _columns(table: Table, meaning: Meaning) -> tuple[str | None, str | None]:
    stimulus = reader.headed(table, meaning, "stimulus", "(true)?source")
    response = reader.headed(table, meaning, "response", "source(resp|response|judge?ment)")
    named = [name for name in table.cells if roles.is_headed(name, "stimulus") and table.has_few(name, 9)]
    return stimulus or next(iter(named), None), response or next(
        (n for n in table.cells if roles.is_headed(n, "response")), None
    )


def _words(table: Table, name: str) -> reader.Words:
    """The column's own two words for the sources, in alphabetical order, if it has two beside "new"."""
    column = table[name].labels()
    own = sorted(map(plain, column.values[~column.blanks() & ~column.matches(NEW_WORDS)]))
    is_plain = len(own) == 2 and column.matches(NEW_WORDS).any() and not column.matches(OLD_WORDS).any()
    return {"A": own[:1] if is_plain else ("a",), "B": own[1:] if is_plain else ("b",), NEW: NEW_WORDS}


def _recognises(table: Table, said: Meaning) -> bool:
    if _nine_columns(table) or any(code.casefold().startswith("a=") for code in said.stimulus_codes):
        return True
    stimulus, response = _columns(table, said)
    if (
        stimulus is None
        or response is None
        or said.given("old", "said_old")
        or not table.has_few(response, 9)
    ):
        return False
    return all(
        reader.has_words(table[name], _words(table, stimulus), LABELS) for name in (stimulus, response)
    )


def _infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    meaning = roles.with_id(table, said.where(task=SOURCE))
    if not said.stimulus and (names := list(said.count_columns) or _nine_columns(table)):
        notes.append(f"Source A is that of the column {names[0]!r}.")
        meaning = meaning.where(count_columns=names)
        return roles.with_conditions(table, meaning) if meaning.id else meaning
    stimulus, response = _columns(table, meaning)
    meaning = meaning.where(
        stimulus=reader.needed(table, stimulus, "stimulus", "each item's source"),
        response=reader.needed(table, response, "response", "the response"),
    )
    meaning = reader.with_codes(table, meaning, "stimulus", _words(table, str(stimulus)))
    # Responses have the items' codes, unless the user says otherwise.
    pairs = [code.partition("=") for code in meaning.stimulus_codes]
    words = {x: [plain(code) for label, _, code in pairs if label.casefold() == x.casefold()] for x in LABELS}
    meaning = reader.with_codes(table, meaning, "response", words | {NEW: [*words[NEW], *NEW_WORDS]})
    return reader.with_common_roles(table, meaning)


def _recast(table: Table, meaning: Meaning) -> tuple[Table, Meaning]:
    if not meaning.count_columns:
        return table, meaning
    cells = [{"stimulus": item, "response": answer} for item in LABELS for answer in LABELS]
    if len(meaning.count_columns) != len(cells):
        raise RecmemError(
            f"{option('count_columns')} needs nine columns: the responses A, B and new to A, "
            "to B and to new items."
        )
    table, meaning = lengthened(table, meaning, dict(zip(meaning.count_columns, cells, strict=True)))
    return table, meaning.where(**dict.fromkeys(reader.CODE_OPTIONS, tuple(f"{x}={x}" for x in LABELS)))


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    item, answer = (reader.coded(trials.table, meaning, role, LABELS) for role in ("stimulus", "response"))
    return Placed(*in_conditions(source.layout(), item, trials.conditions), answer)


_COUNTER = Counter(_recast, reader.has_response, _place)
READER = reader.Reader(SOURCE, _recognises, _infer, _COUNTER.count, (*reader.CODE_OPTIONS, "count_columns"))
