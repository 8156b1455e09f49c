"""The page of `shadir debug`, on which a user steps through one invocation."""
