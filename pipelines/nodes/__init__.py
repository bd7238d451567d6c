"""The steps that only our pipeline needs: planning a run, ending it, and adapters for stock ones."""
