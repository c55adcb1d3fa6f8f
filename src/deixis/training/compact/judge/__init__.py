"""The judge, which the chooser's stage ends with. It learns on the photos that the chooser was kept from."""
