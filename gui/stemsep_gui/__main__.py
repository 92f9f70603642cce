import sys

from stemsep_gui.launch import main

sys.exit(main())
