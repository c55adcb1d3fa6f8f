"""Following one person through a video. A model brings the `Eyes`; nothing here has a network.

`picking` settles who is meant, `trail` holds on to them from frame to frame by `looks` and `motion`, `run`
puts those together and fills in the frames before each find, and `smoothing` steadies the joints.
"""
