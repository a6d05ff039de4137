"""Passing a NamedTuple between kernels by its address.

Numba passes each member's every field on its own. That makes over a hundred arguments for a `Point` and
its `Code`, which are slow to compile and to copy.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

T = TypeVar("T")


class _Reference(types.Type):
    """The address of a NamedTuple, whose members are read as its own."""

    def __init__(self, members: types.NamedTuple) -> None:
        super().__init__(f"Reference({members})")
        self.members = members


register_model(_Reference)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, manager.lookup(kind.members).get_value_type().as_pointer()
    )
)


@infer_getattr
class _Members(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> types.Type:  # type: ignore[override]
        return kind.members[kind.members.fields.index(name)]


@lower_getattr_generic(_Reference)
def _member(
    _: BaseContext, builder: ir.IRBuilder, kind: _Reference, address: ir.Value, name: str
) -> ir.Value:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, kind.members.fields.index(name)))


@intrinsic
def _by_address(_: object, members: types.NamedTuple) -> tuple[Signature, Callable[..., ir.Value]]:
    def lower(_: BaseContext, builder: ir.IRBuilder, __: Signature, values: Sequence[ir.Value]) -> ir.Value:
        return cgutils.alloca_once_value(builder, values[0])

    return _Reference(members)(members), lower


# The address holds only until the kernel that took it returns.
by_address = cast(Callable[[T], T], _by_address)
