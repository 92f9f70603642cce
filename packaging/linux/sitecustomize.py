"""Keeps what `pip install --user` put in the home folder from replacing the app's packages.

An environment variable would do that too, but GPU workers under other Pythons would inherit it.
"""

import site
import sys

if site.ENABLE_USER_SITE and site.USER_SITE in sys.path:
    sys.path.remove(site.USER_SITE)
