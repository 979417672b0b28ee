"""The local web app: a thin HTTP layer on the Python API, and its built front end."""
