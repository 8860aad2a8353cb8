"""From a file to labelled rows and a summary: the steps in order, and their result."""
