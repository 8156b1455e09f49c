"""The formats in which a shader is stored. `registry.py` lists their readers and writers."""
