"""`regard bench`: regard beside the fastest installed peers, and against length."""
