"""Copies of code, functions and whole shaders. Types and constants are shared, not copied."""

from __future__ import annotations

from shadir.ir import ops
from shadir.ir.control import Construct, Exit, If, Join, Loop, Switch
from shadir.ir.debug import Location, Note
from shadir.ir.decorations import Decoration
from shadir.ir.instructions import Block, Instr
from shadir.ir.shader import EntryPoint, Function, Shader
from shadir.ir.values import Declaration, Value, Variable


class Cloner:
    """Copies code, putting what `values` and `joins` map in place of the originals.

    What they do not map is shared with the original. Every copy made is added to them.
    """

    def __init__(self) -> None:
        self.values: dict[Value, Value] = {}
        self.joins: dict[Join, Join] = {}

    def value(self, original: Value) -> Value:
        return self.values.get(original, original) if original.tracked else original

    def location(self, loc: Location | None) -> Location | None:
        return loc

    def block(self, source: Block, target: Block, before: Instr | None = None) -> None:
        instr = source.first
        while instr is not None:
            target.insert(self.instruction(instr), before)
            instr = instr.next

    def instruction(self, original: Instr) -> Instr:
        """A copy that is in no block yet."""
        operands = [self.value(operand) for operand in original.operands]
        copy: Instr
        if isinstance(original, Exit):
            condition = operands.pop() if original.op is ops.EXIT_IF else None
            target = self.joins.get(original.target, original.target)
            copy = Exit(target, operands, condition, original.when)
        elif isinstance(original, Construct):
            copy = self._construct(original, operands)
        else:
            copy = Instr(original.op, original.type, operands, original.literals)
        self._adopt(original, copy)
        if original.notes is not None:
            copy.notes = self.notes(original)
        return copy

    def variable(self, original: Variable) -> Variable:
        copy = Variable(original.data_type, original.mode)
        copy.type = original.type
        if original.initializer is not None:
            copy.initializer = self.value(original.initializer)
        self._adopt(original, copy)
        return copy

    def signature(self, original: Function, shader: Shader) -> Function:
        """Add a copy of a function to a shader, with no body yet."""
        copy = shader.add_function(original.name, original.type)
        copy.control = original.control
        self._adopt(original, copy)
        for param in original.params:
            self._adopt(param, copy.add_param(param.type))
        return copy

    def body(self, original: Function, copy: Function) -> None:
        copy.locals = [self.variable(variable) for variable in original.locals]
        self.block(original.body, copy.body)

    def _adopt(self, original: Value, copy: Value) -> None:
        copy.flags = original.flags
        copy.name = original.name
        copy.decorations = original.decorations
        if original.loc is not None:
            copy.loc = self.location(original.loc)
        self.values[original] = copy

    def _note(self, note: Note) -> Note:
        operands = [self.value(operand.latest()) for operand in note.operands]
        copy = Note(note.op, operands, self.location(note.loc))
        if note.fallback is not None:
            copy.fallback = [self._note(each) for each in note.fallback]
        return copy

    def notes(self, original: Instr) -> list[Note]:
        return [self._note(note) for note in original.notes or []]

    def _construct(self, original: Construct, operands: list[Value]) -> Construct:
        copy: Construct
        if isinstance(original, Switch):
            copy = switch = Switch(operands[0])
            for case in original.cases:
                switch.add_case(case.values.copy(), case.is_default)
        else:
            copy = If(operands[0]) if isinstance(original, If) else Loop()
        copy.literals = original.literals
        self._join(original.merge, copy.merge)
        for index, source in enumerate(original.blocks):
            entry = copy.blocks[index].entry
            if source.entry is not None and entry is not None:
                self._join(source.entry, entry)
        for index, source in enumerate(original.blocks):
            self.block(source, copy.blocks[index])
        return copy

    def _join(self, original: Join, copy: Join) -> None:
        self.joins[original] = copy
        for param in original.params:
            initial = self.value(param.operands[0]) if param.operands else None
            self._adopt(param, copy.add_param(param.type, initial))


class _ShaderCloner(Cloner):
    """Also copies the declarations that may refer to variables and functions."""

    def __init__(self) -> None:
        super().__init__()
        self._locations: dict[Location, Location] = {}
        self._constants: dict[Value, Value] = {}

    def value(self, original: Value) -> Value:
        if original.operands and isinstance(original, Declaration) and not original.op.extended_set:
            return self._constant(original)
        return self.values.get(original, original)

    def _constant(self, root: Value) -> Value:
        """A kernel's constant may be made from the address of a variable. Any other is shared."""
        done, waiting = self._constants, [root]
        while root not in done:
            top = waiting[-1]
            missing = [x for x in top.operands if isinstance(x, Declaration) and x not in done]
            waiting.extend(missing)
            if not missing and waiting.pop() not in done:
                operands = [done.get(x) or self.values.get(x, x) for x in top.operands]
                done[top] = top
                if operands != top.operands:
                    done[top] = copy = Declaration(top.op, top.type, operands, top.literals)
                    copy.name, copy.decorations = top.name, top.decorations
        return done[root]

    def location(self, loc: Location | None) -> Location | None:
        if loc is None or not loc.scope:
            return loc
        if loc not in self._locations:
            span, scope = self.each(loc.span), self.each(loc.scope)
            self._locations[loc] = Location(loc.file, loc.line, loc.column, span, scope)
        return self._locations[loc]

    def each(self, originals: tuple[Value, ...]) -> tuple[Value, ...]:
        return tuple([self.value(original) for original in originals])

    def declaration(self, original: Declaration) -> Declaration:
        if not original.op.extended_set:
            return original  # Until `value` knows the variables and functions.
        copy = Declaration(original.op, original.type, original.operands, original.literals)
        self._adopt(original, copy)
        return copy

    def relink(self, copy: Value) -> None:
        copy.operands = [self.value(operand) for operand in copy.operands]
        copy.decorations = tuple(
            [Decoration(old.kind, old.words, self.each(old.ids)) for old in copy.decorations]
        )


def clone_shader(original: Shader) -> Shader:
    cloner, copy = _ShaderCloner(), Shader()
    copy.version, copy.generator = original.version, original.generator
    copy.capabilities, copy.extensions = original.capabilities.copy(), original.extensions.copy()
    copy.addressing_model, copy.memory_model = original.addressing_model, original.memory_model
    copy.debug_set, copy.exact_floats = original.debug_set, original.exact_floats
    copy.keeps_names, copy.is_legalized = original.keeps_names, original.is_legalized
    copy.constants = original.constants.copy()
    copy.debug = [cloner.declaration(declaration) for declaration in original.debug]
    copy.declarations = [cloner.declaration(declaration) for declaration in original.declarations]
    copy.variables = [cloner.variable(variable) for variable in original.variables]
    twins = {function: cloner.signature(function, copy) for function in original.functions}
    for value in cloner.values.values():
        cloner.relink(value)
    relinked = [cloner.value(declaration) for declaration in copy.declarations]
    copy.declarations = [each for each in relinked if isinstance(each, Declaration)]
    for function, twin in twins.items():
        twin.execution_modes = function.execution_modes
        twin.debug = None if function.debug is None else cloner.value(function.debug)
        cloner.body(function, twin)
    for entry in original.entry_points:
        interface = [cloner.value(variable) for variable in entry.interface]
        function = twins[entry.function]
        copy.entry_points.append(EntryPoint(entry.model, function, entry.name, interface))
    return copy
