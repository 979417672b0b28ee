"""Every timing in the docs, beside its plain baseline or its peer. Run them with `make bench`."""
