"""What the tasks share that learn a label or a forecast for each example."""
