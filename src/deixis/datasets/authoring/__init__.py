"""The sets whose text a vision-language model writes: ReasonRef (section V), RefCIHP and CapCIHP.

`subjects` chooses the people, `client` asks the model with the `prompts`, and `drafting` puts the replies in
a `workspace`, which also keeps a person's decisions and writes the finished sets.
"""
