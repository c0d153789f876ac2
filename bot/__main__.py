"""This module runs the command line for `python -m bot`."""

from bot.cli.main import main

main()
