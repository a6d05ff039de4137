"""The headings and codes that labs use. Headings are compared in their `plain` form."""

import re
from collections.abc import Collection

import numpy as np

from recmem_bayes.base.arrays import Bools
from recmem_bayes.io.table import Column, plain

# Codes.
OLD_WORDS = ("old", "o", "target", "targets", "studied", "signal")
NEW_WORDS = ("new", "n", "lure", "lures", "foil", "foils", "distractor", "distracter", "unstudied", "noise")
YES, NO = ("yes", "y"), ("no", "n")
TRUE, FALSE = ("1", "true", *YES), ("0", "false", *NO)
CORRECT = (*TRUE, "t", "correct", "right")
WRONG = (*FALSE, "f", "incorrect", "wrong", "error")
OUTCOMES = {
    "hit": ("hit", "hits", "h", "truepositive", "tp"),
    "miss": ("miss", "misses", "m", "falsenegative", "fn"),
    "fa": ("fa", "falsealarm", "falsealarms", "falsepositive", "fp"),
    "cr": ("cr", "correctrejection", "correctrejections", "correctreject", "truenegative", "tn"),
}

# Headings that say what a 1 means.
OLD_FLAGS = ("old", "isold", "target", "istarget", "studied")
SAID_OLD_FLAGS = ("saidold", "sayold", "respondedold")
# Headings that counts share with word frequencies and trial numbers.
PERHAPS_COUNTS = ("n", "freq", "frequency")

_PERSON = "subject|participant|subj|sub|person|observer|ppt|worker|pp|vp"
_RIGHT_ANSWER = "corr(ect)?(ans|answer|resp|response)"
# The headings of each role, beside the role's own name.
SYNONYMS = {
    role: re.compile(pattern)
    for role, pattern in {
        "id": rf"pid|sid|prolificp?id|sonaid|({_PERSON})(id|idx|n|nr|no|num|number|code)?",
        "stimulus": rf"stim|status|truth|(item|stim|stimulus|probe|test|trial)(type|status)|oldnew|targetlure"
        rf"|{_RIGHT_ANSWER}|{'|'.join(OLD_FLAGS)}",
        "response": rf"resp|answer|decision|judge?ment|{'|'.join(SAID_OLD_FLAGS)}",
        "old_key": r"(old|yes)(key|button)|(key|button)(for)?(old|yes)",
        "correct": r"acc|accuracy|corr|iscorrect",
        "rating": r"ratings|confidencerating",
        "confidence": r"conf|confidencelevel|conflevel",
        "count": rf"counts|{'|'.join(PERHAPS_COUNTS)}",
        "bias": r"biaslevel|baserate|payoff",
        "condition": r"condition",
    }.items()
}
BINARY_COUNT = re.compile(
    r"n?(?:(?P<hit>hits?)|(?P<miss>miss(?:es)?)|(?P<fa>fas?|falsealarms?)|(?P<cr>crs?|correctrejections?))"
    r"(?:[\s_.-]*(?P<level>[0-9].*)|[\s_.-]+(?P<word>.+))?",
    re.IGNORECASE,
)
RATING_COUNT = re.compile(
    r"(?:(?P<old>old|target|signal)|(?P<lure>new|lure|foil|noise|(?:un)?related|similar|novel))s?[\s_.]*(?P<code>-?[0-9]+)[\s_.]*(?P<said>old|new)?",
    re.IGNORECASE,
)

# Hints in the headings of columns that have no role. They raise or calm a doubt, and never settle a count.
OCCASION = re.compile(
    r"block|sess|^ses$|^day|^run(n|nr|no|num|number)?$|list|phase|half|^part$|cycle|round|visit"
)
OF_A_TRIAL = re.compile(
    r"trial|item|word|image|img|pic|stim|face|cue|probe|^rt|rt$|time|lag|latency|onset|duration|key|resp|acc"
    r"|corr|conf|pos|freq|categ|type|cond|task|bias|rate|material|strength|order|colou?r|side|source|this"
)
TRIAL_NUMBER = re.compile(r"(test)?trial(n|nr|no|num|number|index|idx|id)?")
RESPONSE_LIKE = re.compile(r"resp|choice|key|answer|said|judg|press|button|decision")
ACCURACY_LIKE = re.compile(r"acc|corr(?!(ect)?(ans|resp|key))|error|score")
RESPONSE_TIME = re.compile(r"rt|rtms|(response|reaction)time|.*resp\d*rt")
CONFIDENCE_LIKE = re.compile(r"conf|sure|rating|certain")
ID_LIKE = re.compile(rf"^(idx?|ss?|name|code|nr|no|user.*)$|id$|idx$|^({_PERSON})")
GROUP = re.compile(
    r"(age|subj|subject|participant)?(group|grp)|exp|expt|experiment|study|site|lab|cohort|sample"
)
OF_A_PERSON = re.compile(r"age|sex|gender|diagnosis|population|version|handedness")


def count_heading(pattern: re.Pattern[str], heading: str) -> re.Match[str] | None:
    """How a heading such as "False alarms 2" or "OLD_3" names a count."""
    return pattern.fullmatch(re.sub(r"(?i)(false|correct)[\s_.-]", r"\1", heading.strip()))


def is_known(heading: str, also: Collection[str] = ()) -> bool:
    """Whether a text is a heading that means something here. `also` are further ones, in plain form."""
    word = plain(heading)
    if word in also:
        return True
    if word in (*OLD_FLAGS, "n"):
        return False
    has_role = word in SYNONYMS or any(pattern.fullmatch(word) for pattern in SYNONYMS.values())
    return has_role or bool(count_heading(BINARY_COUNT, heading) or count_heading(RATING_COUNT, heading))


def outcomes(column: Column, *names: str) -> Bools:
    """Which values are these outcomes. A column of outcomes holds at least three of the four."""
    words = [plain(value) for value in column.values[:50]]
    found = {name: np.isin(words, spellings) for name, spellings in OUTCOMES.items()}
    if len(words) < len(column.values) or sum(marks.any() for marks in found.values()) < 3:
        return np.zeros(len(column.values), dtype=bool)
    return np.any([found[name] for name in names or OUTCOMES], axis=0)
