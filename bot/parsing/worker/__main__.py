"""Starts the worker. `python -m worker MODE` answers the requests on its standard input, as serving.py describes."""

import sys

from .serving import serve

if __name__ == "__main__":
    serve(sys.argv[1])
