"""`shadir profile`: the cost model's estimate, by source line and by function.

`call_stacks` keeps track of where code came from while `shadir.profiler` optimises a shader.
`attribution` adds the costs up into `results`, which `text` and `page` show.
"""
