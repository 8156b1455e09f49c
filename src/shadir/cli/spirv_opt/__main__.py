"""`python -m shadir.cli.spirv_opt` is `shadir-opt`."""

from shadir.cli.spirv_opt.main import start

if __name__ == "__main__":
    start()
