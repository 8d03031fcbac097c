"""Redo the proof in a certificate, and print the problem that it is about.

The exit status is 0 if its claim holds, 1 if it is not proved, and 2 if the file is damaged or too large.
"""

from dualgap.verifier.recheck import configure, run

__all__ = ["configure", "run"]
