"""The answers to `--help`, `--version` and `--show-limits`."""

from __future__ import annotations

from typing import Final

import shadir
from shadir.cli.glslc.limits import DEFAULT_LIMITS

_HELP: Final = """\
usage: shadir-glslc [flags] FILE...

Compiles GLSL and HLSL to SPIR-V. It takes the flags of glslc, and needs glslang on PATH.
A FILE of - is standard input.

What to make:
  -c                       a module for each FILE, in this folder (without it: a.spv)
  -S                       SPIR-V assembly; needs spirv-dis
  -E                       preprocessed text, on standard output
  -o FILE                  the output; - is standard output
  -mfmt=bin|num|c          the module as bytes, as hexadecimal words, or as those in braces
  -M, -MM                  only a rule for Make, which names the included files
  -MD                      that rule too, in the output's name with .d added
  -MF FILE, -MT TARGET     the rule's file, and its target

For the files that follow:
  -x glsl|hlsl             the language (default: HLSL for .hlsl, else GLSL)
  -fshader-stage=STAGE     the stage, whatever the name or #pragma shader_stage says
  -fentry-point=NAME       the function at which HLSL starts (default: main)

Language and target:
  -DNAME[=VALUE]           define a macro
  -I DIR                   where #include looks
  -std=VERSION             such as 450core or 310es, in place of #version
  --target-env=ENV         vulkan1.0 (the default) to vulkan1.4, or opengl
  --target-spv=VERSION     spv1.0 to spv1.6
  -flimit='NAME VALUE...'  limits of the device; --show-limits lists them
  -flimit-file FILE        the same, from a file
  -w, -Werror              hide warnings, or take them for errors

Code:
  -O, -Os, -O0             optimise for run time, for size, or not at all (the default)
  -g                       record lines and source text, and keep names under -O and -Os
  -fpreserve-bindings      keep resources that no code uses
  -finvert-y               negate the y of the position
  -fnan-clamp              min, max and clamp give the operand that is not NaN
  -fhlsl-16bit-types       allow 16-bit types in HLSL
  -fhlsl-functionality1    record HLSL's semantics and counter buffers
  -fhlsl-offsets           lay out GLSL's blocks by HLSL's rules
  -fmax-id-bound=N         no effect: shadir's passes use up no ids

Bindings and locations:
  -fauto-bind-uniforms     give a binding to each resource that has none
  -fauto-map-locations     give a location to each input and output that has none
  -fauto-combined-image-sampler
                           make textures combined image samplers, and drop samplers
  -fhlsl-iomap             sort resources into kinds by HLSL's classes of register
  -fimage-binding-base, -fsampler-binding-base, -ftexture-binding-base, -fubo-binding-base,
  -fcbuffer-binding-base, -fssbo-binding-base, -fuav-binding-base [STAGE] N
                           add N to the bindings of that kind
  -fresource-set-binding [STAGE] REGISTER SET BINDING...
                           bind HLSL's registers one by one

Not implemented: -mfmt=wgsl, --target-env=opengl for HLSL, and a line break inside -D.
Also: -h, --help, --version."""


def answer(question: str) -> str:
    if question == "--version":
        return f"shadir-glslc {shadir.__version__}"
    if question == "--show-limits":
        return "\n".join(f"{name} {value}" for name, value in DEFAULT_LIMITS.items())
    return _HELP
