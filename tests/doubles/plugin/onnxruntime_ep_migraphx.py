def get_ep_name():
    return "MIGraphXExecutionProvider"


def get_library_path():
    return "libmigraphx-ep.so"
