"""The editing kit: the builder, cloning, and the edits that several families of passes share."""
