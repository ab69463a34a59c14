"""Development tools, each run as `python -m scripts.NAME`."""
