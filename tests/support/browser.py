"""Finds a Chromium for the page's tests and its benchmark."""

import shutil


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
