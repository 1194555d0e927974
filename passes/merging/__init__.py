"""Thread merging: one launched thread does the work of several, its *lanes*, in step.

Running the lanes op by op is one of the schedules that the kernel already allows, so merging needs
no knowledge of aliasing. `survey` looks at a kernel, `heuristics` makes a `plan`, and `emitter`
carries it out.
"""
