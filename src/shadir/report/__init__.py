"""Reports on a shader: its interface, its statistics, and the page of what each pass did."""
