"""The base of the structurizers: parameters, terminators, phi operands and switch cases."""

from __future__ import annotations

from shadir.formats.spirv.reader.basic_blocks import BasicBlock, FunctionScan
from shadir.formats.spirv.reader.code import CodeReader
from shadir.formats.spirv.reader.declarations import literal_number
from shadir.formats.spirv.reader.scope import ModuleScope
from shadir.grammar import spv
from shadir.ir import ops, types
from shadir.ir.instructions import Instr
from shadir.ir.values import Value


class FunctionReader:
    def __init__(self, scope: ModuleScope, scan: FunctionScan) -> None:
        self.scope = scope
        self.words = scope.words
        self.word = scope.words.all
        self.scan = scan
        self.function = scan.function
        self.code = CodeReader(scope, scan.function)

    def _begin(self) -> BasicBlock:
        """Define the parameters, and return the first block."""
        for index, id in enumerate(self.scan.param_ids):
            self.code.define(self.scan.at, id, self.function.params[index])
        first = next(iter(self.scan.blocks.values()))
        if first.phis:
            raise self.words.error(first.phis[0], "it stands in the first block")
        return first

    def _end(self, at: int) -> None:
        """Read a terminator that is no branch."""
        opcode = self.word[at] & 0xFFFF
        if opcode == spv.Op.Return or opcode == spv.Op.ReturnValue:
            values = [self.code.data(at, self.word[at + 1])] if opcode != spv.Op.Return else []
            if (values[0].type if values else types.VOID) is not self.function.type:
                raise self.words.error(at, "it does not give the function's type")
            self.code.append(Instr(ops.RETURN, types.VOID, values))
        else:
            self.code.instruction(at)

    def _condition(self, at: int) -> Value:
        condition = self.code.data(at, self.word[at + 1])
        if condition.type is not types.BOOL:
            raise self.words.error(at, "its condition is not a bool")
        return condition

    def _arguments(self, source: BasicBlock, target: BasicBlock) -> list[Value]:
        """The incoming values of `target`'s phis on the edge from `source`."""
        if not target.phis:
            return []
        if target.incoming is None:
            target.incoming = {}
            for number, at in enumerate(target.phis):
                for index in range(at + 3, self.words.end(at) - 1, 2):
                    ids = target.incoming.setdefault(self.word[index + 1], [])
                    if len(ids) == number:
                        ids.append(self.word[index])
        ids = target.incoming.get(source.label, [])
        if len(ids) < len(target.phis):
            raise self.words.error(target.phis[len(ids)], f"it has no value for %{source.label}")
        values = []
        for index, at in enumerate(target.phis):
            values.append(self.code.data(at, ids[index]))
            if values[index].type is not self.scope.type(at, self.word[at + 1]):
                raise self.words.error(at, f"%{ids[index]} has another type")
        return values

    def _case_targets(
        self, at: int, selector: Value, default: BasicBlock
    ) -> dict[BasicBlock, list[int]]:
        width = selector.type.width
        step, end = 3 if width == 64 else 2, self.words.end(at)
        if selector.type.kind != types.INT_KIND or (end - at - 3) % step:
            raise self.words.error(at, "its cases do not fit its selector")
        targets: dict[BasicBlock, list[int]] = {}
        for index in range(at + 3, end, step):
            target = self.scan.block(at, self.word[index + step - 1])
            targets.setdefault(target, []).append(literal_number(self.word, index, width))
        values = [value for each in targets.values() for value in each]
        if len(set(values)) < len(values):
            # The specification forbids it, but spirv-val lets it pass.
            raise self.words.unsupported(at, "two cases have the same value")
        targets.setdefault(default, [])
        return targets
