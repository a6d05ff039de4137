"""How kernels are compiled, and where the compiled code is kept.

Two things here take private parts of Numba, and no other file does. Where those parts are missing, Numba's
public compiler and cache serve; where a stored kernel cannot be loaded, it is compiled again.

- Numba's own cache would run damaged code, and fail on a full disk. Ours has checksums.
- Numba makes machine code of every function, and then again within each caller. We skip the first,
  and optimise the second less.
"""

import functools
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.core.codegen import Codegen, JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.cpu import CPUContext
from numba.core.dispatcher import Dispatcher

from recmem_bayes.base.cache import cache_folder, digest, load, save, source_digest
from recmem_bayes.base.progress import progress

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


HAS_PRIVATE_PARTS = all(
    hasattr(owner, name)
    for owner, names in (
        (_compile()(lambda: None), ["_cache"]),
        (Compiler, ["compile_extra"]),
        (numba.config, ["OPT", "LOOP_VECTORIZE"]),
        (CompileResult, ["_reduce", "_rebuild"]),
        (JITCodeLibrary, ["_optimize_functions", "_optimize_final_module", "_finalize_final_module"]),
    )
    for name in names
)


class _Unfinished(JITCodeLibrary):
    """Code that is only linked into its callers, and optimised there."""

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


class _Light(Compiler):
    """Numba's compiler with less optimisation. Kernels are in vectors already, and gain no more."""

    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        with _configured(OPT=1, LOOP_VECTORIZE=0):
            return super().compile_extra(function)


@contextmanager
def _configured(**settings: object) -> Iterator[None]:
    """Change some of Numba's settings for a block."""
    config = vars(numba.config)
    before = {name: config[name] for name in settings}
    config.update(settings)
    try:
        yield
    finally:
        config.update(before)


def inner(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Compile a function that only other kernels call."""
    compiler = _LinkOnly if HAS_PRIVATE_PARTS else Compiler
    return cast(
        Callable[Arguments, Returned], _compile(no_cpython_wrapper=True, pipeline_class=compiler)(function)
    )


def entry(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Compile a function that Python calls, and keep its code in the cache folder if that can be done."""
    compiled = _compile(pipeline_class=_Light if HAS_PRIVATE_PARTS else Compiler)(function)
    if HAS_PRIVATE_PARTS:
        compiled._cache = _CheckedCache(function.__name__)  # type: ignore[attr-defined]
    else:
        _use_public_cache(compiled)

    @functools.wraps(compiled, updated=())
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if compiled.overloads:
            return compiled(*arguments, **keywords)
        with progress("Compiling, on first use only"):
            return compiled(*arguments, **keywords)

    return call


def _use_public_cache(compiled: Dispatcher) -> None:
    """Numba's cache, in a folder of this version's own."""
    folder = str(cache_folder() / "kernels" / _VERSION)
    with _configured(CACHE_DIR=folder), suppress(RuntimeError):  # no folder can be written
        compiled.enable_caching()


class _CheckedCache:
    """What a Numba dispatcher asks of its cache."""

    def __init__(self, name: str) -> None:
        self.cache_path, self._name = cache_folder() / "kernels", name

    def _path(self, signature: object, codegen: Codegen) -> Path:
        return self.cache_path / digest(self._name, str(signature), _VERSION, codegen.magic_tuple())  # type: ignore[attr-defined]

    def load_overload(self, signature: object, context: CPUContext) -> CompileResult | None:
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
