import json

from stemsep_gui.launch import missing_library
from stemsep_gui.sound.server import serve

try:
    from stemsep_gui.sound.device import Speakers
except ImportError as error:
    print(json.dumps({"problem": f"No sound: {missing_library(str(error))}"}))
else:
    serve(Speakers())
