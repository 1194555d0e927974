"""Lowering by table: one rule for each op name."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from lowerdeck import ir
from lowerdeck.passes.base import TargetPass

Replacement: TypeAlias = "ir.Value | Sequence[ir.Value] | None"

Rule: TypeAlias = "Callable[[ir.Operation], Replacement]"
"""Builds what replaces an op's results, or returns None, having built nothing, to keep the op."""


def device_code(root: ir.Operation) -> list[ir.Operation]:
    """The `gpu.module`s under a module, or the op that a pass was nested on."""
    return ir.gpu_modules(root) if root.name == "builtin.module" else [root]


def populate_rule_patterns(patterns: ir.PatternSet, rules: Mapping[str, Rule]) -> None:
    for name, rule in rules.items():
        ir.add_pattern(patterns, name, partial(_replace, rule))


def _replace(rule: Rule, op: ir.Operation, rewriter: ir.Rewriter) -> bool:
    replacement = rule(op)
    if replacement is None:
        return False
    values = [replacement] if isinstance(replacement, ir.Value) else list(replacement)
    rewriter.replace_op(op, values)
    return True


def apply_rules(root: ir.Operation, rules: Mapping[str, Rule]) -> None:
    """Visits each op under `root` once. The ops that a rule builds are not visited."""
    needed = {name: rules[name] for name in ir.op_names(root) & rules.keys()}
    if needed:
        ir.apply_patterns(root, partial(populate_rule_patterns, rules=needed))


class RulePass(TargetPass):
    """A pass that applies a table of rules to device code, and leaves host code alone."""

    @abstractmethod
    def rules(self) -> Mapping[str, Rule]: ...

    def run(self, module: ir.Operation) -> None:
        rules = self.rules()
        for code in device_code(module):
            apply_rules(code, rules)


def enum_case(op: ir.Operation, name: str) -> str:
    """The case of an enum attribute, such as `xor` for `#gpu<shuffle_mode xor>`."""
    return str(op.attributes[name]).replace("<", " ").rstrip(">").split()[-1]


def value_types(code: ir.Operation) -> dict[ir.Type, ir.Value]:
    """Each type of a result or a function's argument under `code`, with its first value."""
    found: dict[ir.Type, ir.Value] = {}
    for op in ir.walk(code):
        is_definition = op.name in ir.FUNCTIONS and op.regions[0].blocks
        for value in ir.body(op).arguments if is_definition else op.results:
            found.setdefault(value.type, value)
    return found


def all_values(function: ir.Operation) -> list[ir.Value]:
    ops = ir.walk(function)
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    results = [result for op in ops for result in op.results]
    return [*results, *(argument for block in blocks for argument in block.arguments)]


def outside_atomics(rules: Mapping[str, Rule]) -> Mapping[str, Rule]:
    """For rules that build calls, which an atomic's body cannot hold until it is a loop."""

    def apply(rule: Rule, op: ir.Operation) -> Replacement:
        return rule(op) if ir.ancestor(op, "memref.generic_atomic_rmw") is None else None

    return {name: partial(apply, rule) for name, rule in rules.items()}
