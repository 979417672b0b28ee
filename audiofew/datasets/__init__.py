"""Each dataset turns its files into a manifest. How that is split is decided elsewhere."""
