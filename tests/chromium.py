"""Finds the system's Chromium for Playwright, which then needs no download of its own."""

import os
import shutil

NAMES = "chromium", "chromium-browser", "google-chrome"
MISSING_MESSAGE = "no Chromium was found on PATH or in $AUDIOFEW_BROWSER"


def find_chromium():
    names = filter(None, [os.getenv("AUDIOFEW_BROWSER"), *NAMES])
    return next(filter(None, map(shutil.which, names)), None)
