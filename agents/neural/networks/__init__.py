"""The networks of policies: what each is made of, and how it is rebuilt from a file."""
