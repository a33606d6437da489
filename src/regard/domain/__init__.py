"""The parts for grids, graphs, series and sets."""
