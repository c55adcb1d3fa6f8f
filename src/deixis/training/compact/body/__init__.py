"""The first stage: the body network.

`people` reads each kind of partial label, and `batches` sends their patches to the device. There `crops`
cuts them, `augmentation` spoils them, `guesses` fills in what the labels lack, and `losses` scores the maps.
"""
