"""Flattens the control-flow tree into as few basic blocks as it can. Joins get phis."""

from __future__ import annotations

from shadir.errors import WriteError
from shadir.formats.spirv.writer.code import CodeWriter
from shadir.formats.spirv.writer.debug import DebugWriter
from shadir.formats.spirv.writer.globals import Globals
from shadir.formats.spirv.writer.sections import NO_ID, number_words, put
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.control import CONTINUE, Construct, Exit, If, Join, Loop, Switch, in_continuing
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import Function
from shadir.ir.values import Value


class _Target:
    """The basic block of a join, and the operands so far of the phi for each block argument."""

    def __init__(self, join: Join) -> None:
        self.label = NO_ID
        self.incoming: list[list[int]] = [[] for _ in join.params]
        # Whether a continue target, or a header's back edge, was merged into the body's block.
        self.is_written = False


class SpirvFunctionWriter:
    def __init__(self, globals: Globals, function: Function) -> None:
        self.globals = globals
        self.sections = globals.sections
        self.words = globals.sections.code
        self.function = function
        self.code = _code_writer(globals, function)
        self.debug = DebugWriter(globals, function, self.code.local_ids)
        self._targets: dict[Join, _Target] = {}
        self._label = NO_ID
        self._label_is_join = False
        # SPIRV-Cross fails on a call to a function that stores in a continue target.
        self._label_has_store = False
        # The loop whose header is the current block: its merge instruction is still to come.
        self._open_loop: Loop | None = None
        self._continue_slots: dict[Loop, int] = {}
        # In a kernel a merge instruction serves only to carry a hint.
        self._needs_merges = not function.shader.is_kernel

    def write(self) -> list[Value]:
        """Write the function, and return the global variables that it uses."""
        function = self.function
        id, signature = self.globals.value_id(function), self.globals.function_type_id(function)
        self.globals.unplaced.discard(function)
        self.debug.locate(function.loc)
        result = self.globals.type_id(function.type)
        put(self.words, spv.Op.Function, [result, id, function.control, signature])
        self.globals.annotate(id, function)
        for param in function.params:
            param.mark = self.code.emit(spv.Op.FunctionParameter, param.type, [])
            self.globals.annotate(param.mark, param)
        if not function.is_imported:
            self._start(self.sections.new_id(), False)
            self.debug.loc = function.loc
            self._write_locals()
            self.debug.define_function(id)
            self._write_block(function.body)
        put(self.words, spv.Op.FunctionEnd, [])
        return list(self.code.used_globals)

    def _write_locals(self) -> None:
        for variable in self.function.locals:
            words = [variable.mode]
            if variable.initializer is not None:
                words.append(self.globals.operand_id(variable.initializer))
            id = self.code.local_ids[variable] = self.code.emit(
                spv.Op.Variable, variable.type, words
            )
            self.globals.annotate(id, variable)
        if self._has_untyped_pointers():
            for instr in self.function.instructions():
                if _is_untyped_variable(instr):
                    self.code.write(instr)

    def _has_untyped_pointers(self) -> bool:
        return spv.Capability.UntypedPointersKHR in self.function.shader.capabilities

    def _write_block(self, block: Block) -> None:
        instr = block.first
        while instr is not None:
            if instr.notes is not None:
                self.debug.write_notes(instr, instr.notes)
            if instr.loc is not self.debug.loc and not instr.op.is_deref:
                self.debug.locate(instr.loc)
            if isinstance(instr, Exit):
                instr = self._write_exit(instr)
            elif isinstance(instr, Construct):
                self._leave_header()
                self._write_construct(instr)
            elif instr.op.terminates:
                self._write_terminator(instr)
            elif not (_is_untyped_variable(instr) and self._has_untyped_pointers()):
                self.code.write(instr)
                if instr.op is ops.STORE or instr.op is ops.COPY:
                    self._label_has_store = self.function.use_count > 0
            instr = instr.next

    def _write_terminator(self, instr: Instr) -> None:
        if in_continuing(instr.block):
            raise WriteError(f"`{instr.op.name}` cannot stand in the continuing block of a loop")
        self._leave_header()
        if instr.op is not ops.RETURN:
            self.code.write(instr)
        elif instr.operands:
            put(self.words, spv.Op.ReturnValue, [self.code.id(instr.operands[0])])
        else:
            put(self.words, spv.Op.Return, [])

    def _write_exit(self, exit: Exit) -> Instr:
        """Write an exit, together with the next if one branch can do both. Return the last."""
        if exit.op is ops.EXIT:
            if not self._merge_with_continuing(exit):
                label = self._edge(exit.target, exit.operands)
                self._write_loop_merge()
                put(self.words, spv.Op.Branch, [label])
            return exit
        last, following = exit, exit.next
        if isinstance(following, Exit) and following.op is ops.EXIT:
            last = exit if following.target is exit.target else following
        condition, taken = self.code.id(exit.condition), self._edge_beside(exit, last)
        other = self.sections.new_id() if last is exit else self._edge_beside(last, exit)
        self._write_loop_merge()
        labels = [taken, other] if exit.when else [other, taken]
        put(self.words, spv.Op.BranchConditional, [condition, *labels])
        if last is exit:
            self._start(other, False)
        return last

    def _edge_beside(self, exit: Exit, other: Exit) -> int:
        """One way of a conditional branch. Beside a break, a last continue is the back edge."""
        loop = exit.target.owner
        if isinstance(loop, Loop) and other.target is loop.merge:
            back_edge = loop.continuing.terminator
            if back_edge is loop.continuing.first and self._merge_with_continuing(exit):
                self._target(loop.header).is_written = True
                return self._edge(loop.header, back_edge.operands)
        return self._edge(exit.target, exit.operands)

    def _merge_with_continuing(self, exit: Exit) -> bool:
        """Let the current block be the continue target, if it is the only way there."""
        join, loop = exit.target, exit.target.owner
        if join.kind != CONTINUE or len(join.exits) != 1 or exit.block.parent is not loop:
            return False
        if self._open_loop is None:
            if self._label_is_join or self._label_has_store:
                return False
        elif any(isinstance(instr, Construct) for instr in loop.blocks[1].instructions()):
            return False
        target = self._target(join)
        target.label, target.is_written = self._label, True
        for param in join.params:
            param.mark = self.code.id(exit.operands[param.index])
        return True

    def _write_construct(self, construct: Construct) -> None:
        if isinstance(construct, If):
            self._write_if(construct)
        elif isinstance(construct, Loop):
            self._write_loop(construct)
        elif isinstance(construct, Switch):
            self._write_switch(construct)
        self._start_join(construct.merge)

    def _write_if(self, construct: If) -> None:
        # An empty arm needs no block, but phis can tell apart only one such edge.
        empty = construct.otherwise if _is_empty(construct.otherwise) else construct.then
        labels = [
            self._direct_edge(arm) if arm is empty and _is_empty(arm) else self.sections.new_id()
            for arm in construct.blocks
        ]
        condition, merge = self.code.id(construct.condition), self._label_of(construct.merge)
        self._write_selection_merge(construct, merge)
        put(self.words, spv.Op.BranchConditional, [condition, labels[0], labels[1]])
        for index, arm in enumerate(construct.blocks):
            if labels[index] != merge:
                self._start(labels[index], False)
                self._write_block(arm)

    def _write_switch(self, switch: Switch) -> None:
        merge, type = self._label_of(switch.merge), switch.selector.type
        words, written = [self.code.id(switch.selector), NO_ID], []
        direct_edge_is_free = True
        for case in switch.cases:
            is_plain = not (case.join.exits or case.join.params)
            if direct_edge_is_free and is_plain and _is_empty(case):
                label = self._direct_edge(case)
                direct_edge_is_free = not switch.merge.params
            else:
                label = self._edge(case.join, [param.operands[0] for param in case.join.params])
                written.append(case)
            if case.is_default:
                words[1] = label
            for value in case.values:
                words.extend(number_words(value, type.width, type.signed))
                words.append(label)
        self._write_selection_merge(switch, merge)
        put(self.words, spv.Op.Switch, words)
        for case in written:
            self._start_join(case.join)
            self._write_block(case)

    def _write_loop(self, loop: Loop) -> None:
        header = self._target(loop.header)
        label = self._edge(loop.header, [param.operands[0] for param in loop.header.params])
        put(self.words, spv.Op.Branch, [label])
        # Each phi gets room for the back edge, and is filled in once that is written.
        for incoming in header.incoming:
            incoming.extend([NO_ID, NO_ID])
        first_phi = len(self.words) + 2
        self._start_join(loop.header)
        declared = self._needs_merges or loop.control != 0
        self._open_loop = loop if declared else None
        self._write_block(loop.body)
        if not self._target(loop.continue_target).is_written:
            self._start_join(loop.continue_target)
        if not header.is_written:
            self._write_block(loop.continuing)
        if declared:
            self.words[self._continue_slots.pop(loop)] = self._label_of(loop.continue_target)
        for index, incoming in enumerate(header.incoming):
            phi_end = first_phi + 7 * (index + 1)
            self.words[phi_end - 2], self.words[phi_end - 1] = incoming[-2], incoming[-1]

    def _write_selection_merge(self, construct: Construct, merge: int) -> None:
        if self._needs_merges or construct.control:
            put(self.words, spv.Op.SelectionMerge, [merge, construct.control])

    def _write_loop_merge(self) -> None:
        loop = self._open_loop
        if loop is not None:
            self._open_loop = None
            if loop.loc is not self.debug.loc:
                self.debug.locate(loop.loc)
            self._continue_slots[loop] = len(self.words) + 2
            control = loop.literals or (0,)
            put(self.words, spv.Op.LoopMerge, [self._label_of(loop.merge), NO_ID, *control])

    def _leave_header(self) -> None:
        """A loop's header can end only in a branch with no merge of its own."""
        if self._open_loop is not None:
            loc, label = self.debug.loc, self.sections.new_id()
            self._write_loop_merge()
            put(self.words, spv.Op.Branch, [label])
            self._start(label, False)
            self.debug.locate(loc)

    def _target(self, join: Join) -> _Target:
        target = self._targets.get(join)
        if target is None:
            target = self._targets[join] = _Target(join)
        return target

    def _label_of(self, join: Join) -> int:
        target = self._target(join)
        if target.label == NO_ID:
            target.label = self.sections.new_id()
        return target.label

    def _edge(self, join: Join, args: list[Value]) -> int:
        """Note that the current block branches to a join, and return the label to branch to."""
        for index, incoming in enumerate(self._target(join).incoming):
            incoming.append(self.code.id(args[index]))
            incoming.append(self._label)
        return self._label_of(join)

    def _direct_edge(self, block: Block) -> int:
        exit = block.terminator
        assert isinstance(exit, Exit)
        return self._edge(exit.target, exit.operands)

    def _start(self, label: int, is_join: bool) -> None:
        put(self.words, spv.Op.Label, [label])
        self._label, self._label_is_join, self._label_has_store = label, is_join, False
        self.debug.start_block()
        self.code.handles.clear()

    def _start_join(self, join: Join) -> None:
        self._start(self._label_of(join), True)
        for index, incoming in enumerate(self._target(join).incoming):
            param = join.params[index]
            if not param.type.plain:
                self.code.check_mergeable(param.type)
            if incoming:
                param.mark = self.code.emit(spv.Op.Phi, param.type, incoming)
                self.globals.annotate(param.mark, param)
            else:
                param.mark = self.code.id(self.function.shader.constants.undef(param.type))


def _code_writer(globals: Globals, function: Function) -> CodeWriter:
    if not function.shader.is_kernel:
        return CodeWriter(globals, function)
    from shadir.formats.spirv.writer.kernels import KernelCodeWriter

    return KernelCodeWriter(globals, function)


def _is_empty(block: Block) -> bool:
    """Whether a block of a construct only leaves that construct."""
    first = block.first
    if not isinstance(first, Exit) or first.op is not ops.EXIT or block.parent is None:
        return False
    return first.target is block.parent.merge


def _is_untyped_variable(instr: Instr) -> bool:
    return instr.op.opcode == spv.Op.UntypedVariableKHR
