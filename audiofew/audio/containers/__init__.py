"""Finds the true extent of the audio in containers whose headers libsndfile would trust."""
