"""A SIMD vector type for kernels: one float32 for each row of a tile.

Left alone, LLVM neither keeps a block of sums in registers nor uses the widest ones. It lowers
these vectors to whatever the CPU has, so nothing here is tied to an instruction set.

This is the one file that uses numba's internals, which is why pyproject.toml admits only the
tested release. network/matrix.py does the same sums without them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

# Two registers wide, so that six sums and their operands fit the register file.
TILE_ROWS = 32 if "+avx512f" in _FEATURES else 16
NO_ALLOCATION = {"_nrt": False}  # kernels make no arrays, so they need no reference counts
ALIGNMENT = 16  # floats in a cache line

Vector = Any  # what these functions take and give, as the type checker sees it
Pointer = Any

_VECTOR = ir.VectorType(ir.FloatType(), TILE_ROWS)
_POINTER = types.CPointer(types.float32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR_TYPE = _VectorType("vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable in kernels. Arrays arrive as their first address."""

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(signature.args[0], cgutils.unpack_tuple(builder, values[0]), strict=True)
            return emit(builder, *(_operand(context, builder, *pair) for pair in pairs))

        def declare(_context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), lower

        return intrinsic(declare)

    return define


def _operand(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.Float):
        return _broadcast(builder, context.cast(builder, value, kind, types.float32))
    return value


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), TILE_ROWS)(None))


def _slot(builder: Any, memory: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(memory, _VECTOR.as_pointer()), [index], inbounds=True)


@_instruction(types.void)
def keep_loops_rolled(builder: Any) -> None:
    """Loops over a few units run slower when unrolled, and take twice as long to compile."""
    builder.function.attributes.add("optsize")


@_instruction(_POINTER)
def at(builder: Any, memory: Any, offset: Any) -> Any:
    """The address `offset` floats further on."""
    return builder.gep(memory, [offset], inbounds=True)


@_instruction(_POINTER)
def aligned(builder: Any, memory: Any) -> Any:
    """The first address on a cache line; the array needs ALIGNMENT spare floats."""
    address = builder.ptrtoint(memory, cgutils.intp_t)
    gap = builder.and_(builder.neg(address), address.type(4 * ALIGNMENT - 1))
    return builder.gep(memory, [builder.lshr(gap, address.type(2))])


@_instruction(_VECTOR_TYPE)
def load(builder: Any, memory: Any, index: Any) -> Any:
    """The vector at position `index`, counted in vectors."""
    return builder.load(_slot(builder, memory, index), align=4)


@_instruction(types.void)
def store(builder: Any, memory: Any, index: Any, vector: Any) -> Any:
    builder.store(vector, _slot(builder, memory, index), align=4)


@_instruction(_VECTOR_TYPE)
def splat(_builder: Any, vector: Any) -> Any:
    """A number in every lane."""
    return vector


@_instruction(_VECTOR_TYPE)
def where_above(builder: Any, left: Any, right: Any, chosen: Any, other: Any) -> Any:
    """`chosen` in the lanes where left > right, and `other` in the rest (NaN among them)."""
    return builder.select(builder.fcmp_ordered(">", left, right), chosen, other)


@_instruction(types.float32)
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    scalar = ir.FloatType()
    kind = ir.FunctionType(scalar, [scalar, _VECTOR])
    add = cgutils.get_or_insert_function(
        builder.module, kind, f"llvm.vector.reduce.fadd.v{TILE_ROWS}f32"
    )
    return builder.call(add, [scalar(-0.0), vector], fastmath=("reassoc",))


def _define_operator(symbol: Any, instruction: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _VECTOR_TYPE if _VECTOR_TYPE in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        operands = [_operand(context, builder, *pair) for pair in pairs]
        return getattr(builder, instruction)(*operands, flags=("contract",))

    type_callable(symbol)(lambda _context: typer)
    for kinds in (
        (_VECTOR_TYPE, _VECTOR_TYPE),
        (_VECTOR_TYPE, types.Float),
        (types.Float, _VECTOR_TYPE),
    ):
        lower_builtin(symbol, *kinds)(lower)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
