"""`shadir-opt`: shadir behind the command line of spirv-opt."""
