"""One module per file format. Each lists what it provides in ``FORMATS``."""
