"""`python -m shadir.cli.glslc` is `shadir-glslc`."""

from shadir.cli.glslc.main import start

if __name__ == "__main__":
    start()
