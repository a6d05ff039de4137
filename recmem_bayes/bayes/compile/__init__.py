"""PyMC's densities as machine code. Importing this loads PyTensor, with its files in our cache folder."""

import configparser
import importlib
import os
import sys
import tempfile
from contextlib import suppress

from recmem_bayes.base.cache import cache_folder

_DEFAULT_SETTINGS = os.pathsep.join(["~/.pytensorrc", "~/.pytensorrc.txt"])


def _user_chose_a_folder() -> bool:
    """Whether PyTensor's flags or its settings files name a folder for compiled code."""
    files = os.environ.get("PYTENSORRC", _DEFAULT_SETTINGS).split(os.pathsep)
    settings = configparser.RawConfigParser()
    settings.read(map(os.path.expanduser, files))
    in_files = any(settings.has_option("global", name) for name in ("base_compiledir", "compiledir"))
    return in_files or "compiledir=" in os.environ.get("PYTENSOR_FLAGS", "")


def _load_pytensor() -> None:
    """PyTensor reads its folder once, as it loads. One that is loaded, or has its user's, is left alone."""
    if "pytensor" in sys.modules or _user_chose_a_folder():
        return
    flags, folder = os.environ.get("PYTENSOR_FLAGS"), cache_folder() / "pytensor"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    usable = folder if os.access(folder, os.W_OK) else tempfile.mkdtemp(prefix="recmem-")
    quoted = str(usable).replace("\\", "/").replace('"', '\\"')
    os.environ["PYTENSOR_FLAGS"] = f'{flags or ""},base_compiledir="{quoted}"'.lstrip(",")
    try:
        importlib.import_module("pytensor")
    finally:
        del os.environ["PYTENSOR_FLAGS"]
        if flags is not None:
            os.environ["PYTENSOR_FLAGS"] = flags


_load_pytensor()
