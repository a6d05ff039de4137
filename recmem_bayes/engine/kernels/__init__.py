"""The compiled inner loops. They are the same for every model, so they compile once per installation.

A point is a vector `x` in the unit cube: first each criterion's position along its ROC, then the shared
parameters' coordinates. Kernels work on several points at once (see `lanes`), allocate nothing, and release
the GIL.
"""
