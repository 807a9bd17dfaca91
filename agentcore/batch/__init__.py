"""Many runs from one file of jobs: in parallel, resumable, on this machine or on a Dask cluster."""
