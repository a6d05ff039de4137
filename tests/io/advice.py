"""Following the advice in a refusal, as a user who copies it would."""

import ast
import re
import shlex

import recmem_bayes as rb
from recmem_bayes.io.options import RIVALS

_ADVICE = re.compile(r"""((?:--[\w-]+[ =](?:'[^']*'|[^\s(]+) )+)\((\w+=[^)][^()]*?)\)( instead)?""")


def advice_in(message):
    """Each piece of advice, as options and whether they replace their rivals. Both spellings must agree."""
    found = []
    for typed, python, instead in _ADVICE.findall(message):
        call = ast.parse(f"f({python})", mode="eval").body
        options = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
        words = [
            part
            for word in shlex.split(typed)
            for part in (word.split("=", 1) if word[:2] == "--" else [word])
        ]
        assert words == [
            text for name, value in options.items() for text in ("--" + name.replace("_", "-"), str(value))
        ]
        found.append((options, bool(instead)))
    return found


def typed_advice(message):
    """The first piece of advice as a shell would pass it on."""
    return shlex.split(_ADVICE.findall(message)[0][0])


def applied(options, more, instead):
    """The options after a piece of advice. Rules add up, as they do on the command line."""
    rivals = {name for names in RIVALS if instead and more.keys() & names for name in names}
    merged = {name: value for name, value in options.items() if name not in rivals} | more
    if "keep" in more and "keep" in options:
        merged["keep"] = [
            *([options["keep"]] if isinstance(options["keep"], str) else options["keep"]),
            more["keep"],
        ]
    return merged


def readings(source, steps=3, **options):
    """The data at the end of every path of advice, first advice first. No path may fail to end in data."""
    try:
        return [rb.read(source, quiet=True, **options)]
    except rb.RecmemError as error:
        message = str(error)
    pieces = advice_in(message)
    assert pieces, f"No advice in: {message}"
    assert steps, f"Advice leads in circles: {message}"
    return [data for piece in pieces for data in readings(source, steps - 1, **applied(options, *piece))]


def followed(source, **options):
    """The data that the first advice gives. The file must be refused without it, and all advice must work."""
    try:
        rb.read(source, quiet=True, **options)
    except rb.RecmemError:
        return readings(source, **options)[0]
    raise AssertionError("The file was read without a doubt.")
