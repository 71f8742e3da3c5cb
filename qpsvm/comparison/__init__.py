"""Compare backends on one problem, or sweep over many.

contenders, libsvm   who takes part
worker, trial        a process that can be killed, and the timed runs inside it
rows                 what the certificate makes of those runs
running              `compare` and `sweep`
outcomes             what they return; `tables` (made of `blocks`), `plots` and `page` show it
"""
