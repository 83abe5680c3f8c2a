"""Every click command in a file here is a `perdure` command.

`--help` imports all of these files, so each imports heavy things inside its functions.
A command's return value is the exit status.
"""
