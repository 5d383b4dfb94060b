"""The ONNX export, in float64 and standard operators."""

import ast
import json
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.errors import InputError
from orchestrator.export.blueprint import Blueprint, Members
from orchestrator.export.inputs import Feature
from trainers.arrays import Array
from trainers.fitted.network import Network, Piecewise

try:
    import onnx
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise InputError("ONNX export needs the onnx package: pip install onnx") from error

MAX_WEIGHTS = 250_000_000  # a file holds at most 2 GB

_OPSET, _IR_VERSION = 19, 9  # the first that can compare text
_ARITHMETIC = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div"}


class _Graph:
    """Collects nodes. An operand is the name of an earlier result, or else a constant."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *operands: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind}{len(self.nodes)}"
        names = [item if isinstance(item, str) else self._constant(item) for item in operands]
        self.nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def _constant(self, values: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def columns(self, table: str, positions: Any) -> str:
        return self.op("Gather", table, np.array(positions, dtype=np.int64), axis=1)

    def clip(self, values: str, low: Any, high: Any) -> str:
        return self.op("Min", self.op("Max", values, low), high)

    def formula(self, node: ast.expr, x: str, z: str) -> Any:
        match node:
            case ast.BinOp(left, operator, right):
                kind = _ARITHMETIC[type(operator)]
                return self.op(kind, self.formula(left, x, z), self.formula(right, x, z))
            case ast.UnaryOp(ast.USub(), operand):
                return self.op("Neg", self.formula(operand, x, z))
            case ast.Call(ast.Name(function), arguments):
                return self.op(function.title(), *(self.formula(item, x, z) for item in arguments))
            case ast.Name("squares"):
                return self.op("ReduceSum", self.op("Mul", x, x), np.array([1]))
            case ast.Name("z"):
                return z
            case _:
                return float(ast.literal_eval(node))


def write_onnx(blueprint: Blueprint, path: Path) -> None:
    """Numbers arrive in the matrix `x` and text categories, if any, in the matrix `text`."""
    blueprint.require("weights", blueprint.weights, MAX_WEIGHTS, "an ONNX file")
    numbers = [item.name for item in blueprint.inputs if not item.texts]
    texts = [item.name for item in blueprint.inputs if item.texts]
    graph = _Graph()
    raw = _raw(graph, blueprint, numbers, texts)
    order = {name: index for index, name in enumerate(numbers + texts)}
    places = [order[item.name] for item in blueprint.inputs]
    x, checks = (_features(graph, raw, places, f) for f in (blueprint.features, blueprint.checks))
    _outputs(graph, blueprint, x)
    trouble = _sum(graph, blueprint, blueprint.unlike, checks)
    graph.op("Greater", trouble, blueprint.least_unlike, name="unlike")
    labels = _classes(graph, blueprint)
    outputs = [(name, TensorProto.DOUBLE, blueprint.outputs) for name in ("y", "low", "high")]
    outputs += [("unlike", TensorProto.BOOL, ["unlike"]), ("classes", TensorProto.STRING, labels)]
    inputs = [("x", TensorProto.DOUBLE, numbers), ("text", TensorProto.STRING, texts)]
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "swarmfit",
            [_matrix(*described) for described in inputs if described[-1]],
            [_matrix(*described) for described in outputs if described[-1]],
            graph.constants,
        ),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="swarmfit",
        doc_string=f"{blueprint.title}. The metadata names the columns of x, text, y and classes.",
    )
    columns: dict[str, Any] = {
        "x": numbers,
        "text": texts,
        "y": blueprint.outputs,
        "classes": labels,
        "level": blueprint.level,
    }
    helper.set_model_props(model, {name: json.dumps(names) for name, names in columns.items()})
    path.write_bytes(model.SerializeToString())


def _matrix(name: str, kind: int, columns: list[str]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", len(columns)])


def _raw(graph: _Graph, blueprint: Blueprint, numbers: list[str], texts: list[str]) -> str:
    parts = [_known_numbers(graph, blueprint.missing)] if numbers else []
    parts += [
        _codes(graph, graph.columns("text", [texts.index(item.name)]), item.codes)
        for item in blueprint.inputs
        if item.texts
    ]
    return graph.op("Concat", *parts, axis=1)


def _features(graph: _Graph, inputs: str, places: list[int], features: list[Feature]) -> str:
    """`places` gives each input's column among `inputs`."""
    raw = graph.columns(inputs, [places[feature.source] for feature in features])
    fill, low, high, code = np.array([feature.rule for feature in features]).T
    filled = graph.op("Where", graph.op("IsNaN", raw), fill, raw)
    matches = graph.op("Cast", graph.op("Equal", filled, code), to=TensorProto.DOUBLE)
    return graph.op("Where", np.isnan(code), graph.clip(filled, low, high), matches)


def _known_numbers(graph: _Graph, missing: list[float]) -> str:
    unknown = graph.op("IsInf", "x")
    for value in missing:
        unknown = graph.op("Or", unknown, graph.op("Equal", "x", value))
    return graph.op("Where", unknown, np.nan, "x")


def _codes(graph: _Graph, column: str, codes: dict[str, int]) -> str:
    matches = graph.op("Equal", column, np.array([*codes], dtype=object))
    positions = np.array([*codes.values()], np.float64)[:, None]
    return graph.op("MatMul", graph.op("Cast", matches, to=TensorProto.DOUBLE), positions)


def _outputs(graph: _Graph, blueprint: Blueprint, x: str) -> None:
    """y, low and high, by the blueprint's rules."""
    op, most = graph.op, blueprint.largest_exponent
    total = _sum(graph, blueprint, blueprint.members, x)
    gain, log_gain, bias, raised, first, classes, low, high, width = np.array(blueprint.rules).T
    logs = op("Log", op("Add", op("Max", total, 0.0), blueprint.floor))
    value = op("Sum", op("Mul", total, gain), op("Mul", logs, log_gain), bias)
    value = op("Where", raised > 0, op("Exp", graph.clip(value, -most, most)), value)
    if classes.any():
        rivals = 1.0 * (first[:, None] == first) * (classes[:, None] > 0)
        value = op("Where", classes > 0, op("Div", value, op("MatMul", value, rivals)), value)
    y = op("Identity", graph.clip(value, low, high), name="y")
    half: Any = width
    if blueprint.spread:
        spread = _sum(graph, blueprint, blueprint.spread, x)
        half = op("Mul", op("Exp", op("Min", spread, most)), width)
    for name, side in (("low", -1.0), ("high", 1.0)):
        step = op("Mul", half, side)
        end = op("Where", raised > 0, op("Mul", y, op("Exp", step)), op("Add", y, step))
        op("Where", np.isnan(width), np.nan, graph.clip(end, low, high), name=name)


def _classes(graph: _Graph, blueprint: Blueprint) -> list[str]:
    """The likeliest class of each label, as text. Gives the labels' names."""
    likeliest = []
    for label, first in blueprint.labels:
        chances = graph.columns("y", range(first, first + len(label.classes)))
        spellings = np.array(label.spellings, dtype=object)
        likeliest.append(graph.op("Gather", spellings, graph.op("ArgMax", chances, axis=1)))
    if likeliest:
        graph.op("Concat", *likeliest, axis=1, name="classes")
    return [label.name for label, _ in blueprint.labels]


def _sum(graph: _Graph, blueprint: Blueprint, members: Members, x: str) -> str:
    parts = (graph.op("Mul", _network(graph, blueprint, n, x), _double(s)) for n, s in members)
    return graph.op("Sum", *parts)


def _network(graph: _Graph, blueprint: Blueprint, network: Network, x: str) -> str:
    if network.piecewise:
        x = _piecewise(graph, network.piecewise, x)
    for layer in network.layers:
        z = graph.op("Gemm", x, _double(layer.weights), _double(layer.bias))
        x = graph.formula(ast.parse(blueprint.formulas[layer.activation], mode="eval").body, x, z)
    return x


def _piecewise(graph: _Graph, piecewise: Piecewise, x: str) -> str:
    """Each feature is its first value plus the part of each later rise that x has passed."""
    knots, values, last_axis = _double(piecewise.knots), _double(piecewise.values), np.array([2])
    source = graph.op("Unsqueeze", graph.columns(x, piecewise.source), last_axis)
    along = graph.op("Div", graph.op("Sub", source, knots[:, :-1]), np.diff(knots))
    rises = graph.op("Mul", graph.clip(along, 0.0, 1.0), np.diff(values))
    return graph.op("Add", graph.op("ReduceSum", rises, last_axis, keepdims=0), values[:, 0])


def _double(values: Array) -> Array:
    return values.astype(np.float64)
