"""The implementations of a call, and the choice among them."""
