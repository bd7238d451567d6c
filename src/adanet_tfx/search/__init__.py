"""The search: propose, train, mix, select, commit. Start reading at `search.py`."""
