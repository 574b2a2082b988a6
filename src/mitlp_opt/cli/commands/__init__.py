"""One module a command: its options (`add_command`), its run, and its answer as text.

`--help` imports them all, so they import numpy and whatever needs it only inside their functions.
"""
