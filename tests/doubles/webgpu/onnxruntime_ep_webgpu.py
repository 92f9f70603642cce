def get_ep_name():
    return "WebGpuExecutionProvider"


def get_library_path():
    return "libonnxruntime_providers_webgpu.so"
