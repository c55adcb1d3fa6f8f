"""Following people through a video. The logic here sees frames only through an `Observer`.

`picking` settles who is meant, `track` holds on to them from frame to frame by `appearance` and `motion`,
`run` puts those together and fills in the frames before each find, and `smoothing` steadies the joints.
"""
