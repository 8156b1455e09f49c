"""`shadir-glslc`, which takes the command line of glslc."""
