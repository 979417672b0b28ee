"""Embeds an archive of recordings once, and searches and clusters it.

`windows` turns audio into vectors, in each of the `views`. `building` keeps the files of `store` up
to date through a `writer`. A search takes the `nearest` windows as a shortlist, in which
one of the `locators` finds the events. `sound_index` is the interface to all of it.
"""
