"""SMO with the rows and the gradient sharded over the workers of a Dask cluster.

The client chooses and solves each block. One round trip then sends the rows that moved to every
shard, and brings back each shard's part of the next block.

shard.py        what a worker holds and does
parcels.py      rows on their way
team.py         placing the shards, and talking to them
gradient.py     the gradient as SMO's driver sees it
backend.py      the settings, and going on after a worker is lost
cancellable.py  a whole problem on one worker
"""

from qpsvm.backends.dask.backend import Dask

__all__ = ["Dask"]
