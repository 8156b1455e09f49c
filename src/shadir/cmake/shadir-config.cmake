# shadir_add_shaders(<target> {SOURCES <file>... | MANIFEST <file>} [EMBED]
#                    [OUTPUT_DIRECTORY <folder>] [OPTIONS <flag>...])
#
# Makes an interface library that builds shaders. shadir's docs/shipping.md describes it.

if(CMAKE_VERSION VERSION_LESS 3.20)
    set(shadir_FOUND FALSE)
    set(shadir_NOT_FOUND_MESSAGE "shadir needs CMake 3.20 or later")
    return()
endif()
cmake_policy(VERSION 3.20)

# This file is both in <prefix>/share/cmake/shadir and in the Python package. The program runs on
# the host, also when cross-compiling.
find_program(SHADIR shadir
    HINTS "${CMAKE_CURRENT_LIST_DIR}/../../.." "${CMAKE_CURRENT_LIST_DIR}/../../../../.."
    PATH_SUFFIXES bin Scripts NO_CMAKE_FIND_ROOT_PATH DOC "The shadir command")
if(NOT SHADIR)
    set(shadir_FOUND FALSE)
    set(shadir_NOT_FOUND_MESSAGE "The shadir command was not found; set SHADIR to its path")
    return()
endif()

function(shadir_add_shaders target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "EMBED" "MANIFEST;OUTPUT_DIRECTORY" "SOURCES;OPTIONS")
    if(DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "shadir_add_shaders: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
    endif()
    if(NOT DEFINED arg_OUTPUT_DIRECTORY)
        set(arg_OUTPUT_DIRECTORY "${target}")
    endif()
    cmake_path(ABSOLUTE_PATH arg_OUTPUT_DIRECTORY
        BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE OUTPUT_VARIABLE folder)
    # For what does not ship: depfiles and the cache.
    set(scratch "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.shadir")
    set(outputs)

    if(DEFINED arg_MANIFEST AND NOT DEFINED arg_SOURCES)
        _shadir_add_manifest("${arg_MANIFEST}")
    elseif(DEFINED arg_SOURCES AND NOT DEFINED arg_MANIFEST)
        foreach(source IN LISTS arg_SOURCES)
            _shadir_add_source("${source}")
        endforeach()
    else()
        message(FATAL_ERROR "shadir_add_shaders: give either SOURCES or MANIFEST")
    endif()

    add_library(${target} INTERFACE ${outputs})
    set_target_properties(${target} PROPERTIES SHADIR_OUTPUT_DIRECTORY "${folder}")
    if(arg_EMBED)
        target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
    endif()
endfunction()

# The functions below read their caller's variables, and add to its `outputs`.

function(_shadir_add_manifest manifest)
    cmake_path(ABSOLUTE_PATH manifest NORMALIZE)
    _shadir_add_command("${manifest}" "${folder}/index.json" "${folder}/${target}.h"
        build "${manifest}" -o "${folder}" --cache "${scratch}" --prune)
    set(outputs "${folder}/index.json" PARENT_SCOPE)
endfunction()

function(_shadir_add_source source)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE name)
    if(name STREQUAL "" OR name MATCHES "^\\.\\./")
        cmake_path(GET source FILENAME name)
    endif()
    string(REGEX REPLACE "\\.spv$" "" name "${name}")
    cmake_path(APPEND folder "${name}.spv" OUTPUT_VARIABLE module)
    if(module IN_LIST outputs OR module STREQUAL source)
        message(FATAL_ERROR "shadir_add_shaders: ${source} would write over ${module}")
    endif()
    _shadir_add_command("${source}" "${module}" "${folder}/${name}.h"
        opt "${source}" -o "${module}")
    set(outputs ${outputs} "${module}" PARENT_SCOPE)
endfunction()

function(_shadir_add_command input output header)
    # Not even VERBATIM keeps a variable of Make's, or a generator expression, from being expanded.
    if("${input}${output}" MATCHES "\\$[(<]")
        message(FATAL_ERROR "shadir_add_shaders: a path may not hold '${CMAKE_MATCH_0}': ${input}")
    endif()
    cmake_path(NORMAL_PATH output)
    cmake_path(GET output PARENT_PATH parent)
    file(MAKE_DIRECTORY "${scratch}")
    string(MD5 key "${output}")
    set(flags --depfile "${scratch}/${key}.d")
    set(byproducts)
    if(arg_EMBED)
        list(APPEND flags --header "${header}")
        set(byproducts "${header}")
    endif()
    cmake_path(GET input FILENAME title)
    add_custom_command(
        OUTPUT "${output}"
        BYPRODUCTS ${byproducts}
        COMMAND "${CMAKE_COMMAND}" -E make_directory "${parent}"
        COMMAND "${SHADIR}" ${ARGN} ${flags} ${arg_OPTIONS}
        DEPENDS "${input}" "${SHADIR}"
        DEPFILE "${scratch}/${key}.d"
        COMMENT "Building shaders from ${title}"
        COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
