"""Data and jobs on a Dask cluster. Dask itself is imported on first use.

rows.py        training rows that no process holds
prediction.py  prediction on a Dask array, block by block
client.py      the caller's client, and how a worker learns that its work is no longer wanted
tasks.py       many whole problems, spread over the workers

One large fit is in `qpsvm.backends.dask`.
"""
