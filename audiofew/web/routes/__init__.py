"""The endpoints below /api. Each one only translates between HTTP and the project."""
