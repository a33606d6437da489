"""The small things on which mechanisms and kernels are checked and described."""
