"""The training loop: many optimiser steps a call, with Python only in between."""
