"""OpenCL kernels for tests: from assembly, from C, and run before and after optimising."""

import copy

import numpy as np

import shadir
from shadir.errors import UsageError
from shadir.run import prepare
from shadir.sources.opencl import find_compilers
from support import judges

ENV = "opencl2.0"


def assemble(body, *, params="", notes="", declarations="", functions=""):
    """The kernel `main(global uint *out, ...)`, with `%id` and `%mine`, which is `out + id`.

    `params` is as "%name:%type ...", and `;;` separates instructions.
    """
    pairs = [param.split(":") for param in f"%out:%global_uint {params}".split()]
    text = f"""
        OpCapability Addresses ;; OpCapability Kernel ;; OpCapability GenericPointer
        OpCapability Int8 ;; OpCapability Int64
        %cl = OpExtInstImport "OpenCL.std"
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "main" %ids
        {" ;; ".join(f'OpName {name} "{name[1:]}"' for name, _ in pairs)}
        OpDecorate %ids BuiltIn GlobalInvocationId
        {notes}
        %void = OpTypeVoid ;; %bool = OpTypeBool ;; %float = OpTypeFloat 32
        %uchar = OpTypeInt 8 0 ;; %uint = OpTypeInt 32 0 ;; %ulong = OpTypeInt 64 0
        %ulong3 = OpTypeVector %ulong 3 ;; %ids_type = OpTypePointer Input %ulong3
        %global_uint = OpTypePointer CrossWorkgroup %uint
        %private_uint = OpTypePointer Function %uint
        %u0 = OpConstant %uint 0 ;; %u1 = OpConstant %uint 1 ;; %u2 = OpConstant %uint 2
        %ids = OpVariable %ids_type Input
        {declarations}
        %main_type = OpTypeFunction %void {" ".join(type for _, type in pairs)}
        {functions}
        %main = OpFunction %void None %main_type
        {" ;; ".join(f"{name} = OpFunctionParameter {type}" for name, type in pairs)}
        %entry = OpLabel
        %v = OpVariable %private_uint Function
        %id3 = OpLoad %ulong3 %ids ;; %id = OpCompositeExtract %ulong %id3 0
        %mine = OpInBoundsPtrAccessChain %global_uint %out %id
        {body}
        OpFunctionEnd
    """
    return judges.assemble(text.replace(";;", "\n"), ENV)


def require_compilers():
    try:
        find_compilers()
    except UsageError as error:
        judges.missing(str(error))


def compile_c(folder, source, **options):
    require_compilers()
    path = folder / "kernel.cl"
    path.write_text(source, encoding="utf-8")
    return shadir.load(path, **options).to_spirv()


def run_all_ways(data, groups, arguments, *, entry=None, **launch):
    """The arguments after a run, which must be the same after `-O` and after `-Os`."""
    results = []
    for form in (data, shadir.optimize(data, debug=True), shadir.optimize(data, size=True)):
        judges.validate(form, ENV)
        results.append(copy.deepcopy(arguments))
        prepare(shadir.load(form), entry=entry, diagnose=False).dispatch(
            groups, results[-1], **launch
        )
        np.testing.assert_equal(results[-1], results[0])
    return results[0]
