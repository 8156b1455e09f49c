cmake_minimum_required(VERSION 3.20)
project(studio C)

find_package(shadir REQUIRED)

# One module for each source, built again when it or a file that it includes changes.
shadir_add_shaders(foggy SOURCES surface.vert surface.frag OPTIONS -DFOG)

# A whole manifest, with its modules also in the header shaders.h.
shadir_add_shaders(shaders MANIFEST shaders.toml EMBED)

add_executable(studio main.c)
target_link_libraries(studio PRIVATE shaders)
