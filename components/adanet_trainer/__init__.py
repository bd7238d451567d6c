"""The Trainer: grows an AdaNet ensemble on the train split, and exports it."""
