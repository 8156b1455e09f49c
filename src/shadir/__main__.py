"""`python -m shadir`."""

from shadir.cli.main import start

if __name__ == "__main__":
    start()
