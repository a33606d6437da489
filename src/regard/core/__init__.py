"""The protocols that parts follow, and the plain forms that they lower to."""
