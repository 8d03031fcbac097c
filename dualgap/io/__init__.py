"""Private. Users' data files (data/), our stored files (stored/), and the peers' model files (peers/).

It may import fitted and all below that, but not render.
"""
