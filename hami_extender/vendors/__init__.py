"""What is particular to each family of devices, behind one interface."""
