"""Labelling texts: by sentiment, topic or any other set of labels."""
