"""Private. The pictures that dualgap.plots offers, one file a subject; canvas.py has what they share.

A picture asks a problem's loss and kernel for their shapes, so a new one is drawn with no edit here.
This package may import api and below.
"""
