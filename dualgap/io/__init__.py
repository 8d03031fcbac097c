"""Private. Users' data files (data/), our stored files (stored/), and the peers' files (peers, export).

It may import fitted and all below that, but not render.
"""
