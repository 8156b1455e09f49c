cmake_minimum_required(VERSION 3.20)
project(studio NONE)

find_program(SHADIR shadir REQUIRED)

# One shader, built again when it or a file that it includes changes.
add_custom_command(
    OUTPUT foggy.frag.spv
    COMMAND "${SHADIR}" opt "${CMAKE_CURRENT_SOURCE_DIR}/surface.frag" -DFOG
            -o foggy.frag.spv --depfile foggy.frag.d
    DEPENDS surface.frag
    DEPFILE foggy.frag.d
    VERBATIM)

# A whole manifest, with one start of Python for all of its permutations.
add_custom_command(
    OUTPUT shaders/index.json
    COMMAND "${SHADIR}" build "${CMAKE_CURRENT_SOURCE_DIR}/shaders.toml"
            -o shaders --cache shader-cache --depfile shaders.d
    DEPENDS shaders.toml
    DEPFILE shaders.d
    VERBATIM)

add_custom_target(all_shaders ALL DEPENDS foggy.frag.spv shaders/index.json)
