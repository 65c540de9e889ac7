"""Reading and writing files, the bundled ones, and text for people."""
