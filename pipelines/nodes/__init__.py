"""The steps that plan a run and end it, and adapters for the stock ones."""
