"""Evaluates textures, operations across invocations, and side effects, as uninterpreted functions.

An instruction that is not known to be harmless is an event: B must run it with the same operands,
among the same invocations, and in the same order.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Final

from shadir.grammar import spv
from shadir.ir import flags, ops, types
from shadir.ir.op import ATOMIC, LOWERED, TEXTURE
from shadir.ir.shader import EntryPoint
from shadir.ir.values import Value
from shadir.verify.equivalence import world
from shadir.verify.equivalence.arithmetic import results_of
from shadir.verify.equivalence.declarations import Describer
from shadir.verify.equivalence.memory import USES, SymbolicMemory, is_ordered
from shadir.verify.equivalence.state import SymbolicState
from shadir.verify.equivalence.terms import APPLY, CONVERGENT, OPAQUE, TRUE, Expr, Unproved
from shadir.verify.equivalence.values import (
    NO_RISKS,
    LocalPointer,
    Tree,
    WorldPointer,
    conditions_by_cause,
    derived,
    leaves,
    map_leaves,
    passed_on,
    risks_of,
    sealed,
    sort_of,
    term_of,
    with_risks,
)

Operand, Model = spv.ImageOperands, spv.ExecutionModel
# The start of the `detail` of a convergent term that is undefined unless its whole quad runs it.
IN_QUADS: Final = "in quads"

_DERIVATIVES: Final = ops.named(
    "dpdx dpdy fwidth dpdx_fine dpdy_fine fwidth_fine dpdx_coarse dpdy_coarse fwidth_coarse"
)
_DISCARDS: Final = ops.named("kill terminate demote")
_INTERPOLATIONS: Final = ops.named("interp_centroid interp_sample interp_offset")
_IMPLICIT_LOD: Final = ops.named("sample sample_dref sample_proj sample_proj_dref query_lod")
_UNCLAMPED: Final = ops.named("fetch image_read image_write query_size_lod")
_ORDERED_TEXEL: Final = (
    Operand.MakeTexelAvailable
    | Operand.MakeTexelVisible
    | Operand.NonPrivateTexel
    | Operand.VolatileTexel
)
# By the starts of their names, instructions without a row that have no side effect.
_COMPUTING: Final = ("OpSDot", "OpUDot", "OpSUDot", "OpImageSparseTexelsResident")
_SPARSE: Final = ("OpImageSparseSample", "OpImageSparseGather", "OpImageSparseDrefGather")
_ACROSS_LANES: Final = (
    *("group_", "quad_", "OpSubgroupBallotKHR", "OpSubgroupFirstInvocationKHR"),
    *("OpSubgroupReadInvocationKHR", "OpSubgroupAll", "OpSubgroupAny", "OpGroupNonUniformRotate"),
)
_QUERYING: Final = ("OpRayQueryGet", "is_helper")
# The stages in which an event may change a subgroup: a demotion, or a call of another shader.
_REGROUPING: Final = (
    *(Model.Fragment, Model.RayGenerationKHR, Model.ClosestHitKHR, Model.MissKHR),
    *(Model.IntersectionKHR, Model.CallableKHR),
)


class Effects:
    def __init__(
        self, state: SymbolicState, entry: EntryPoint, memory: SymbolicMemory, describer: Describer
    ) -> None:
        self._state = state
        self._graph = state.graph
        self._memory = memory
        self._describe = describer
        self._may_regroup = entry.model in _REGROUPING

    def evaluate(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        op, graph, state = instr.op, self._graph, self._state
        if op.traits & LOWERED or op.is_deref:
            raise Unproved(f"the op {op.name} is not modelled")
        if op is ops.SAMPLED_IMAGE:
            return derived(graph.apply("sampled", OPAQUE, *map(term_of, operands)), *operands)
        if op is ops.IMAGE_OF:
            handle = term_of(operands[0])
            is_made = handle.op == APPLY and handle.detail == "sampled"
            image = handle.args[0] if is_made else graph.apply("image", OPAQUE, handle)
            return derived(image, *operands)
        if op is ops.TEXEL_POINTER:
            return self._texel_pointer(instr, operands)
        if op in _DERIVATIVES:
            derivative, sort = (IN_QUADS, self._name(instr, op.name)), sort_of(instr.type)
            return map_leaves(lambda x: self._convergent(derivative, sort, [x]), operands[0])
        name, scalars = self._name(instr, op.name), self._scalars(instr, operands)
        if (op.traits & TEXTURE and not op.name.startswith("Op")) or op.name.startswith(_SPARSE):
            site = self._texture(instr, scalars)
        elif op in _INTERPOLATIONS:
            site = self._convergent((IN_QUADS, name), OPAQUE, scalars)
        elif op.name.startswith(_ACROSS_LANES):
            events = [state.world] if self._may_regroup else []
            site = self._convergent(name, OPAQUE, [*events, *scalars])
        elif op.name.startswith(_QUERYING):
            site = self._apply(name, [state.world, *scalars])
            if scalars:
                state.hazard("asks about a hit that may not exist", term_of(site))
        elif op is ops.ARRAY_LENGTH or op.name.startswith(_COMPUTING):
            site = self._apply(name, scalars)
            state.hazard("runs an instruction that may be undefined", term_of(site))
        elif (row := ops.BY_OPCODE.get((op.extended_set, op.opcode))) is not None and row.pure:
            # Arithmetic on a type that has no row, such as a cooperative matrix.
            site = self._convergent(name, OPAQUE, scalars)
            state.hazard("runs an instruction that may be undefined", term_of(site))
        else:
            is_solitary = op.traits & ATOMIC or op in _DISCARDS
            site = self.event(name, scalars, is_convergent=not is_solitary)
        return () if instr.type is types.VOID else results_of(state, instr.type, site)

    def _name(self, instr: Value, name: str) -> Hashable:
        """All that tells an instruction from another with the same scalars as operands."""
        op, describe = instr.op, self._describe
        values = [instr] if op.signature else [instr, *instr.operands]
        if op is ops.IMAGE_WRITE:
            values.append(instr.operands[2])
        if op in _DERIVATIVES:
            values = []
        kept = instr.flags & (flags.EXACT | flags.FAST_MATH | flags.NO_WRAP)
        shape = tuple([describe.type(each.type) for each in values])
        literals = instr.literals
        if op.traits & TEXTURE and op.signature and literals:
            is_constant = literals[0] & Operand.ConstOffset
            mask = literals[0] ^ (Operand.ConstOffset | Operand.Offset if is_constant else 0)
            literals = (mask, *literals[1:]) if mask else ()
        return name, op.extended_set, literals, shape, kept, describe.decorations(instr.decorations)

    def _scalars(self, instr: Value, operands: Sequence[Tree]) -> list[Tree]:
        scalars: list[Tree] = []
        for value, operand in zip(instr.operands, operands, strict=True):
            if isinstance(operand, LocalPointer):
                raise Unproved(f"{instr.op.name} on a pointer to a variable is not modelled")
            if isinstance(operand, WorldPointer):
                scalars.append(self._memory.access(USES, value, operand, ()).address)
                continue
            if value.type.kind & types.HANDLE_KINDS:
                self._use_handle(value, operand)
            scalars += leaves(operand)
        return scalars

    def _use_handle(self, value: Value, handle: Tree) -> None:
        self._state.rely_on(risks_of(handle))
        for descriptor in _descriptors(term_of(handle)):
            self._memory.use_descriptor(value, descriptor)

    def _texel_pointer(self, instr: Value, operands: Sequence[Tree]) -> Tree:
        image, *rest = self._scalars(instr, operands)
        self._memory.use_descriptor(instr, term_of(image))
        region = world.AddressRoot(
            "physical", "texel", spv.StorageClass.Image, True, False, False, frozenset()
        )
        address = self._graph.make(
            world.REGION, OPAQUE, tuple(map(term_of, [image, *rest])), region
        )
        self._state.hazard(USES, address)
        return WorldPointer(address, None, NO_RISKS.union(*map(risks_of, rest)))

    def _texture(self, instr: Value, scalars: list[Tree]) -> Tree:
        op, state, graph = instr.op, self._state, self._graph
        name, handle = self._name(instr, op.name), term_of(scalars[0])
        mask = instr.literals[0] if instr.literals else 0
        if op in _UNCLAMPED:
            texel = [handle, *scalars[1 : 1 + instr.operands[1].type.components]]
            rest = scalars[len(texel) :] if op is not ops.IMAGE_WRITE else []
            state.hazard("names a texel that may not exist", *map(term_of, texel + rest))
            state.rely_on(NO_RISKS.union(*map(risks_of, texel + rest)))
        else:
            state.hazard(("uses an image", op.name.startswith("query")), handle)
        if op is ops.IMAGE_READ or op is ops.IMAGE_WRITE:
            if mask & _ORDERED_TEXEL or handle.op != world.REGION or is_ordered(handle):
                return self.event(name, scalars, is_convergent=False)
            if op is ops.IMAGE_READ:
                return self._apply(name, [state.world, *scalars])
            operands = (state.world, *[sealed(graph, each) for each in scalars])
            state.change_world(graph.make(world.IMAGE_WRITE, OPAQUE, operands, name))
            return ()
        if op in _IMPLICIT_LOD or "Implicit" in op.name or mask & Operand.Bias:
            return self._convergent((IN_QUADS, name), OPAQUE, scalars)
        return self._apply(name, scalars)

    def _apply(self, name: Hashable, scalars: list[Tree]) -> Tree:
        return derived(self._graph.apply(name, OPAQUE, *map(term_of, scalars)), *scalars)

    def _convergent(self, name: Hashable, sort: int, scalars: list[Tree]) -> Tree:
        """A risk that any invocation runs is one for all."""
        graph, state = self._graph, self._state
        term = graph.make(
            CONVERGENT, sort, (state.guard, state.tangle, *map(term_of, scalars)), name
        )
        risks = passed_on(NO_RISKS.union(*map(risks_of, scalars)))
        local = frozenset([each for each in risks if each[1] is not TRUE])
        shared = [
            (graph.make(CONVERGENT, OPAQUE, (state.guard, cause, when), "any"), TRUE)
            for cause, when in conditions_by_cause(graph, local).items()
            if not graph.excludes(state.guard, when)
        ]
        return with_risks(term, risks - local | frozenset(shared))

    def event(self, name: Hashable, scalars: list[Tree], *, is_convergent: bool) -> Expr:
        graph, state = self._graph, self._state
        operands = (state.world, *[sealed(graph, each) for each in scalars])
        if is_convergent:
            event = graph.make(CONVERGENT, OPAQUE, (state.guard, state.tangle, *operands), name)
        else:
            event = graph.apply(name, OPAQUE, *operands)
        state.change_world(event)
        return event


def _descriptors(handle: Expr) -> list[Expr]:
    if handle.op == APPLY and handle.detail in ("sampled", "image"):
        return [each for part in handle.args for each in _descriptors(part)]
    return [handle]
