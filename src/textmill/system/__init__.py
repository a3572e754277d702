"""The machine and the process: the environment, cores, ports and the terminal."""
