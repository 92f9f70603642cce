// NVIDIA's driver library, with the signatures of its `cuda.h`. Machine code is the path of a
// library, which has a `Function` for each kernel.

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, INVALID_IMAGE = 200, INVALID_CONTEXT };
struct Function { void (*launch)(unsigned, unsigned, void **); size_t parameters; };
struct KernelNode { Function *function; unsigned grid[3], block[3], shared; void ***parameters, **extra; };
using Steps = std::vector<std::function<void()>>;  // of a graph, or those that wait in a stream

static thread_local bool has_context;
static std::mutex card;
#define IN_CONTEXT(...) { if (!has_context) return INVALID_CONTEXT; __VA_ARGS__; return SUCCESS; }

extern "C" {
size_t room = SIZE_MAX;  // a test may set it

int cuGetErrorName(int code, const char **name) {
  *name = code == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : nullptr;
  return *name ? SUCCESS : INVALID_VALUE;
}
int cuInit(unsigned) { return SUCCESS; }
int cuDeviceGet(int *device, int number) { return *device = number, SUCCESS; }
int cuDeviceGetAttribute(int *value, int which, int) { return *value = which == 75 ? 8 : 9, SUCCESS; }
int cuDevicePrimaryCtxSetFlags_v2(int, unsigned) { return SUCCESS; }
int cuDevicePrimaryCtxRetain(void **context, int) { return *context = &card, SUCCESS; }
int cuCtxSetCurrent(void *context) { return has_context = context == &card, SUCCESS; }
int cuMemHostRegister_v2(void *, size_t, unsigned) IN_CONTEXT()

// New memory is all NaN, so that what is left unwritten shows.
int cuMemAlloc_v2(void **address, size_t size) IN_CONTEXT(
  if (size > room) return OUT_OF_MEMORY;
  *address = memset(aligned_alloc(256, size), 255, size))

int cuModuleLoadData(void **module, const char *image) IN_CONTEXT(
  if (!(*module = dlopen(image, RTLD_NOW))) return INVALID_IMAGE)
int cuModuleGetFunction(void **function, void *module, const char *name) IN_CONTEXT(
  if (!(*function = dlsym(module, (std::string("launch_") + name).c_str()))) return INVALID_VALUE)

int cuGraphCreate(Steps **graph, unsigned) IN_CONTEXT(*graph = new Steps)
int cuGraphAddKernelNode(size_t *node, Steps *graph, size_t *after, size_t count, KernelNode *given) IN_CONTEXT(
  if ((count ? *after : 0) != graph->size() || !given->grid[0]) return INVALID_VALUE;
  std::vector<void *> buffers;
  for (size_t at = 0; at < given->function->parameters; at++) buffers.push_back(*given->parameters[at]);
  graph->push_back([buffers, own = *given]() mutable {
    own.function->launch(own.grid[0], own.block[0], buffers.data());
  });
  *node = graph->size())
int cuGraphInstantiateWithFlags(Steps **ready, Steps *graph, uint64_t) IN_CONTEXT(*ready = graph)

int cuStreamCreate(Steps **stream, unsigned) IN_CONTEXT(*stream = new Steps)
int cuGraphLaunch(Steps *graph, Steps *stream) IN_CONTEXT(stream->insert(stream->end(), graph->begin(), graph->end()))
// As from memory that is not pinned, which the driver has read by the time that it returns.
int cuMemcpyHtoDAsync_v2(void *to, const char *from, size_t size, Steps *stream) IN_CONTEXT(
  stream->push_back([to, read = std::string(from, size)] { read.copy((char *)to, read.size()); }))
int cuMemcpyDtoHAsync_v2(void *to, void *from, size_t size, Steps *stream) IN_CONTEXT(
  stream->push_back([=] { memcpy(to, from, size); }))
int cuStreamSynchronize(Steps *stream) IN_CONTEXT(
  std::lock_guard<std::mutex> lock(card);
  for (auto &step : *stream) step();
  stream->clear())
}
