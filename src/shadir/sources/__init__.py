"""From a file in any language that shadir takes to a shader."""
