"""One network each, behind the protocols in `perception`. They import neither tasks nor each other."""
