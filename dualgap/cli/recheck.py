"""Redo the proof in a certificate, and print the problem that it is about.

The exit status is 0 if its claim holds, 1 if it is not proved, and 2 if the file is damaged or too large.
"""

import argparse

from dualgap.verifier import recheck

run = recheck.run


def configure(parser: argparse.ArgumentParser) -> None:
    recheck.configure(parser)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter  # a path must not be wrapped
    parser.epilog = f"Without dualgap, run a copy of this one file:\n  {recheck.__file__}"
