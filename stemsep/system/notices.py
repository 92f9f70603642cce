"""What a user must hear, though it is no track's result: a file passed over or set aside.

The command line and the window show what this logger gets, from INFO up.
"""

import logging

notices = logging.getLogger("stemsep.notices")
notices.setLevel(logging.INFO)
