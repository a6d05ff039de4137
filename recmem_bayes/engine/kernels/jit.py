"""How kernels are compiled, and where the compiled code is kept.

Numba's own cache would run damaged code, fail on a full disk, and miss a change in a kernel that another
one calls. So the code is kept in our cache, which has checksums. That takes private parts of Numba, and all
use of them is in `_CheckedCache`. Where they are missing, Numba's own cache serves; where they fail, the
kernel is compiled again.
"""

import functools
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core.base import BaseContext
from numba.core.codegen import Codegen, JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.dispatcher import Dispatcher

from recmem_bayes.base.cache import cache_folder, digest, load, save, source_digest
from recmem_bayes.base.parallel import progress

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

# Without Numba's runtime, passing arrays between kernels costs no reference counting.
_compile = functools.partial(
    numba.njit, nogil=True, error_model="numpy", fastmath={"contract"}, _nrt=False, no_cfunc_wrapper=True
)
# A kernel's code holds that of the kernels it calls, so a change to any of them retires it.
_VERSION = digest(
    source_digest(Path(__file__).parent),
    numba.__version__,
    sys.version,
    numba.config.BOUNDSCHECK,  # type: ignore[attr-defined]
)


class _Unfinished(JITCodeLibrary):
    """Code that is only linked into its callers. Numba would optimise it and make machine code of it, and
    then do both again for each caller, which takes a third of the time."""

    def _optimize_functions(self, module: object) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> object:
        return SimpleNamespace(set_env=lambda *_: None)


class _LinkOnly(Compiler):
    """Numba's compiler, writing into `_Unfinished` code."""

    def define_pipelines(self) -> list[object]:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return super().define_pipelines()


def inner(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Compile a function that only other kernels call."""
    return cast(
        Callable[Arguments, Returned], _compile(no_cpython_wrapper=True, pipeline_class=_LinkOnly)(function)
    )


def entry(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Compile a function that Python calls, and keep its code in the cache folder if that can be done."""
    compiled = _compile()(function)
    if not _CheckedCache(function.__name__).attach(compiled):
        _use_public_cache(compiled)

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if compiled.overloads:
            return compiled(*arguments, **keywords)
        with progress("Compiling, on first use only"):
            return compiled(*arguments, **keywords)

    return call


def _use_public_cache(compiled: Dispatcher) -> None:
    """Numba's cache, in a folder of this version's own."""
    before = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(cache_folder() / "kernels" / _VERSION)  # type: ignore[attr-defined]
    with suppress(RuntimeError):  # no folder can be written
        compiled.enable_caching()
    numba.config.CACHE_DIR = before  # type: ignore[attr-defined]


class _CheckedCache:
    """What a Numba dispatcher asks of its cache."""

    def __init__(self, name: str) -> None:
        self.cache_path, self._name = cache_folder() / "kernels", name

    def attach(self, compiled: Dispatcher) -> bool:
        """Become a kernel's cache, if Numba still has the parts that this takes."""
        needed = (compiled, "_cache"), (CompileResult, "_reduce"), (CompileResult, "_rebuild")
        if found := all(hasattr(*pair) for pair in needed):
            compiled._cache = self
        return found

    def _path(self, signature: object, codegen: Codegen) -> Path:
        return self.cache_path / digest(self._name, str(signature), _VERSION, codegen.magic_tuple())  # type: ignore[attr-defined]

    def load_overload(self, signature: object, context: BaseContext) -> CompileResult | None:
        with suppress(Exception):
            context.refresh()
            if found := load(self._path(signature, context.codegen())):
                return CompileResult._rebuild(context, *pickle.loads(found["code"].tobytes()))
        return None

    def save_overload(self, signature: object, result: CompileResult) -> None:
        with suppress(Exception):
            from numba.core.serialize import dumps

            save(
                self._path(signature, result.codegen),
                {"code": np.frombuffer(dumps(result._reduce()), np.uint8)},
            )

    def flush(self) -> None:
        """Nothing is held back."""
