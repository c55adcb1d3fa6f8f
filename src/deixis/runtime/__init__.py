"""What any network needs in order to run: weights, devices, precision and fast layers."""
