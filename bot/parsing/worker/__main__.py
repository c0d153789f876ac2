"""Starts the worker, which answers the requests on its standard input in one of the modes of serving.py."""

import sys

from .serving import serve

if __name__ == "__main__":
    serve(sys.argv[1])
