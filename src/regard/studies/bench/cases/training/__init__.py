"""The suite of training steps, and the same models written with other libraries."""
