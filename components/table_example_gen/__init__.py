"""Tables and their spans as `Examples`."""
