"""Reading and writing images, and their geometry."""
