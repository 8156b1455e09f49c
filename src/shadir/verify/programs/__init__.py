"""A generator of random shaders, like Csmith: valid, terminating, and fully defined."""
