"""One file for each command, named for it. Slow imports go inside the command's function."""
