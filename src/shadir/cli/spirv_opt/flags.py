"""Every flag of spirv-opt, and what shadir does for it. The help and the manual come from here."""

from __future__ import annotations

from functools import partial
from typing import Final, NamedTuple

from shadir.cli.spirv_opt import values
from shadir.cli.spirv_opt.values import ValueSyntax

# The kinds of flag. One that optimises changes nothing that a module does.
OPTION: Final = "option"
OPTIMISES: Final = "optimises"
TRANSFORMS: Final = "transforms"
REFUSED: Final = "refused"


class Flag(NamedTuple):
    """`passes` is a pass list, in which `{}` stands for the value.

    With no passes, `note` says why none is needed; or, if the flag `warns`, what we lack.
    """

    kind: str
    name: str
    passes: str = ""
    note: str = ""
    syntax: ValueSyntax | None = None
    warns: bool = False


def _option(name: str, note: str, syntax: ValueSyntax | None = None) -> Flag:
    return Flag(OPTION, name, "", note, syntax)


def _unimplemented(name: str, note: str, syntax: ValueSyntax | None = None) -> Flag:
    return Flag(OPTIMISES, name, "", note, syntax, warns=True)


def _refused(name: str, note: str) -> Flag:
    return Flag(REFUSED, name, "", note)


_optimises: Final = partial(Flag, OPTIMISES)
_transform: Final = partial(Flag, TRANSFORMS)

_ALWAYS: Final = "every module is written so"
_ANY_LAYOUT: Final = "always so: layouts are kept, and not checked"
_UNLEGALISED: Final = "always so: HLSL's modules are read as they come"
_UNUSED_NUMBER: Final = "the number has no effect"
_FOLD: Final = "simplify, dce"
_PROMOTE: Final = "lower-vars-to-ssa"
_DROP_UNCALLED: Final = "inline-functions(policy=once)"
_REMOVE_DEAD: Final = "dce, remove-dead-variables, dce"
_NEW_BINDINGS: Final = "it changes a shader's descriptors"

_ROWS: Final = [
    _option("-h", "as `--help`"),
    _option("--help", "list these flags, and stop"),
    _option("--version", "show shadir's version, and stop"),
    _option("-Oconfig", "read more of the command line from a file", values.FILE),
    _option("--target-env", "refuse a module whose SPIR-V is too new for it", values.ENVIRONMENT),
    _option("--skip-validation", "do not check the module against `--target-env`"),
    _option("--validate-after-all", "check the IR after each pass"),
    _option("--print-all", "show shadir's IR at the start and after each change"),
    _option("--time-report", "show the time of each pass"),
    _option("--max-id-bound", "accepted, but shadir's limit stays at 4,194,303", values.ID_BOUND),
    _option("--preserve-bindings", "keep the resources that no code uses"),
    _option("--preserve-interface", "keep all that an entry point lists"),
    _option("--preserve-spec-constants", "always so: only freezing removes one"),
    _option("--before-hlsl-legalization", _UNLEGALISED),
    _option("--relax-logical-pointer", _UNLEGALISED),
    _option("--relax-struct-store", "always so: the struct is converted member by member"),
    _option("--relax-block-layout", _ANY_LAYOUT),
    _option("--scalar-block-layout", _ANY_LAYOUT),
    _option("--skip-block-layout", _ANY_LAYOUT),
    _option("--workgroup-scalar-block-layout", _ANY_LAYOUT),
    _optimises("-O", "trim-interface", "after the pipeline of `shadir opt -O`"),
    _optimises("-Os", "trim-interface", "after the pipeline of `shadir opt -Os`"),
    _unimplemented("--canonicalize-ids", "shadir numbers ids in order, and no other way"),
    _optimises("--ccp", "propagate-constants, clean-up"),
    _optimises("--cfg-cleanup", "dead-cf"),
    _optimises("--code-sink", "sink"),
    _optimises("--combine-access-chains", "opt-deref"),
    _optimises("--compact-ids", "", _ALWAYS),
    _optimises("--convert-local-access-chains", _PROMOTE),
    _optimises("--copy-propagate-arrays", "copy-prop-vars"),
    _optimises("--eliminate-dead-branches", "dead-cf"),
    _optimises("--eliminate-dead-code-aggressive", f"{_REMOVE_DEAD}, trim-interface"),
    _optimises("--eliminate-dead-const", "", _ALWAYS),
    _optimises("--eliminate-dead-functions", _DROP_UNCALLED, "it also inlines a sole call"),
    _optimises("--eliminate-dead-inserts", "drop-unused-lanes, dce"),
    _optimises("--eliminate-dead-variables", "remove-dead-variables"),
    _optimises("--eliminate-insert-extract", _FOLD),
    _optimises("--eliminate-local-multi-store", _PROMOTE),
    _optimises("--eliminate-local-single-block", _PROMOTE),
    _optimises("--eliminate-local-single-store", _PROMOTE),
    _optimises("--flatten-decorations", "", _ALWAYS),
    _optimises("--fold-spec-const-op-composite", "fold-spec-constants"),
    _optimises("--if-conversion", "if-to-select"),
    _optimises("--inline-entry-points-exhaustive", "inline-functions"),
    _optimises("--inline-entry-points-opaque", "inline-functions"),
    _optimises("--local-redundancy-elimination", "cse"),
    _unimplemented("--loop-fission", "shadir does not split loops", values.COUNT),
    _unimplemented("--loop-fusion", "shadir does not fuse loops", values.COUNT),
    _optimises("--loop-invariant-code-motion", "licm"),
    _unimplemented("--loop-peeling", "shadir does not peel loops"),
    _unimplemented("--loop-peeling-threshold", "shadir does not peel loops", values.COUNT),
    _optimises("--loop-unroll", "unroll-loops(policy=hinted)"),
    _optimises("--loop-unroll-partial", "unroll-loops", "only full unrolling", values.COUNT),
    _optimises("--loop-unswitch", "licm", "the condition leaves the loop, and the branch stays"),
    _optimises("--merge-blocks", "dead-cf"),
    _optimises("--merge-return", "merge-returns"),
    _optimises("--private-to-local", "lower-global-vars-to-local"),
    _optimises("--reduce-load-size", "narrow-loads, dce", _UNUSED_NUMBER, values.RATIO),
    _optimises("--redundancy-elimination", "cse"),
    _optimises("--remove-duplicates", "", _ALWAYS),
    _optimises("--scalar-replacement", _PROMOTE, _UNUSED_NUMBER, values.LIMIT),
    _optimises("--simplify-instructions", _FOLD),
    _optimises("--ssa-rewrite", _PROMOTE),
    _optimises("--strength-reduction", "algebraic"),
    _optimises("--unify-const", "", _ALWAYS),
    _optimises("--vector-dce", "drop-unused-lanes"),
    _transform(
        "--eliminate-dead-members",
        "remove-unused-members(modes=uniform|push-constant)",
        "of a block itself, and not of the structs in it; offsets stay",
    ),
    _transform("--fix-opextinst-opcodes", "", _ALWAYS),
    _transform("--freeze-spec-const", "fix-spec-constants(freeze=true)"),
    _transform("--interpolate-fixup", "legalize, require-legal(rules=interpolation)"),
    _transform(
        "--legalize-hlsl",
        "legalize, wrap-kills, inline-functions, lower-global-vars-to-local, "
        f"lower-vars-to-ssa, clean-up, flatten-resource-arrays, {_REMOVE_DEAD}, "
        "trim-interface(built_ins=true), require-legal",
    ),
    _transform(
        "--legalize-multidim-array",
        "copy-prop, flatten-resource-arrays, require-legal(rules=arrays)",
    ),
    _transform(
        "--modify-maximal-reconvergence", "set-reconvergence(maximal={})", "", values.ADD_OR_REMOVE
    ),
    _transform("--relax-float-ops", "relax-floats"),
    _transform("--remove-dont-inline", "allow-inlining"),
    _transform("--remove-unused-interface-variables", "trim-interface(everything=true)"),
    _transform(
        "--set-spec-const-default-value",
        "set-spec-defaults(values={})",
        "the module need not have every id, but a value must fit its constant",
        values.DEFAULTS,
    ),
    _transform("--strip-debug", "strip-debug", "`DebugPrintf` stays"),
    _transform("--strip-nonsemantic", "strip-nonsemantic", "names and lines stay"),
    _transform("--strip-reflect", "strip-nonsemantic"),
    _transform("--switch-descriptorset", "move-descriptor-set({})", "", values.SETS),
    _transform("--trim-capabilities", "trim-capabilities"),
    _transform("--wrap-opkill", "wrap-kills"),
    _refused("--amd-ext-to-khr", "it changes the extensions that a device needs"),
    _refused("--convert-relaxed-to-half", "it changes types, and what a device needs"),
    _refused("--convert-to-sampled-image", _NEW_BINDINGS),
    _refused("--convert-to-untyped", "it changes types, and what a device needs"),
    _refused("--descriptor-array-scalar-replacement", _NEW_BINDINGS),
    _refused("--descriptor-composite-scalar-replacement", _NEW_BINDINGS),
    _refused("--descriptor-scalar-replacement", _NEW_BINDINGS),
    _refused("--eliminate-dead-input-components", "it changes the types of a stage's inputs"),
    _refused("--fix-func-call-param", "it repairs calls that are not valid"),
    _refused("--fix-storage-class", "it repairs pointer types that are not valid"),
    _refused("--graphics-robust-access", "it promises that every access is in bounds"),
    _refused("--replace-desc-array-access-using-var-index", "it changes what a device needs"),
    _refused("--replace-invalid-opcode", "it changes what a shader computes"),
    _refused("--resolve-binding-conflicts", _NEW_BINDINGS),
    _refused("--split-combined-image-sampler", _NEW_BINDINGS),
    _refused("--spread-volatile-semantics", "it changes what reading a built-in means"),
    _refused("--struct-packing", "it changes the layout of a buffer"),
    _refused("--upgrade-memory-model", "it changes the memory model"),
    _refused("--workaround-1209", "it promises a shape of loop that some drivers need"),
]

FLAGS: Final = {flag.name: flag for flag in _ROWS}
# spirv-opt takes these too.
ALIASES: Final = {"--O": "-O", "--Os": "-Os"}
