"""`shadir profile`: the cost model's estimate, by source line and by function.

`profiler` optimises a shader, while `call_stacks` keeps track of where its code came from. It then
guesses or counts how often each instruction runs. `attribution` adds the costs up into `results`,
which `text` and `page` show.
"""
