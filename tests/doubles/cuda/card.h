// A card on the CPU, in place of `ptx.cuh` and of CUDA's built-in functions. The matrices' layouts
// are those of NVIDIA's manual, "Parallel Thread Execution ISA".
//
// Each thread is a coroutine, and a warp runs as far ahead of the others as it may. A copy spoils
// its target at once and arrives as late as it may. So a missing barrier or wait shows.

struct Copy { vec4u *to, value; };
struct Thread {
  ucontext_t context;
  char stack[1 << 16];
  std::deque<std::vector<Copy>> copies;
  bool has_ended;
};
struct Barrier { u32 arrived, round; };
static Thread threads[1024];
static Barrier warps[32], workgroup;
static ucontext_t scheduler;
static unsigned long progress;

static void meet(Barrier &barrier, u32 count) {
  const u32 round = barrier.round;
  progress++;
  if (++barrier.arrived == count) barrier = {0, round + 1};
  while (barrier.round == round) swapcontext(&threads[threadIdx.x].context, &scheduler);
}

void __syncthreads() { meet(workgroup, blockDim.x); }

// What each lane of the warp has passed.
template <class T> const T *of_all_lanes(T own) {
  static T passed[32][2][32];
  let warp = threadIdx.x / 32;
  T *lanes = passed[warp][warps[warp].round % 2];
  lanes[threadIdx.x % 32] = own;
  meet(warps[warp], 32);
  return lanes;
}

f32 __shfl_xor_sync(u32, f32 own, u32 mask) { return of_all_lanes(own)[threadIdx.x % 32 ^ mask]; }

vec2f unpack2x16float(u32 pair) {
  _Float16 halves[2];
  memcpy(halves, &pair, 4);
  return {f32(halves[0]), f32(halves[1])};
}

u32 pack2x16float(f32 first, f32 second) {
  _Float16 halves[2] = {_Float16(first), _Float16(second)};
  u32 pair;
  memcpy(&pair, halves, 4);
  return pair;
}

void copy_chunk(vec4u *to, const void *from, bool is_there) {
  if (size_t(from) % 16) abort();
  threads[threadIdx.x].copies.back().push_back({to, is_there ? *(const vec4u *)from : vec4u()});
  *to = ~0u;
}

void close_copies() { threads[threadIdx.x].copies.emplace_back(); }

template <int pending> void await_copies() {
  for (var &groups = threads[threadIdx.x].copies; groups.size() > pending + 1; groups.pop_front())
    for (let copy : groups.front()) *copy.to = copy.value;
}

vec4u load_matrices(const vec4u *row) {
  let rows = of_all_lanes(*row);
  let lane = threadIdx.x % 32;
  let part = [&](u32 matrix) { return rows[8 * matrix + lane / 4][lane % 4]; };
  return {part(0), part(1), part(2), part(3)};
}

vec4u load_transposed_matrices(const vec4u *row) {
  let rows = of_all_lanes(*row);
  let lane = threadIdx.x % 32;
  let half = [&](u32 line) { return rows[line + lane % 4 * 2][lane / 8] >> lane / 4 % 2 * 16 & 0xffff; };
  let part = [&](u32 matrix) { return half(8 * matrix) | half(8 * matrix + 1) << 16; };
  return {part(0), part(1), part(2), part(3)};
}

void multiply_add(f32 &c0, f32 &c1, f32 &c2, f32 &c3, vec4u a, u32 b0, u32 b1) {
  struct Operands { vec2f a[4], b[2]; };
  let wide = unpack2x16float;
  let lanes = of_all_lanes(Operands{{wide(a.x), wide(a.y), wide(a.z), wide(a.w)}, {wide(b0), wide(b1)}});
  f32 *sums[2][2] = {{&c0, &c1}, {&c2, &c3}};
  let lane = threadIdx.x % 32;
  for (u32 lower : {0, 1}) for (u32 next : {0, 1}) for (u32 pair = 0; pair < 8; pair++) {
    let left = lanes[lane / 4 * 4 + pair % 4].a[pair / 4 * 2 + lower];
    let right = lanes[(lane % 4 * 2 + next) * 4 + pair % 4].b[pair / 4];
    *sums[lower][next] += left.x * right.x + left.y * right.y;
  }
}

static std::function<void()> kernel;

static void run_workgroup() {
  workgroup = {};
  for (u32 number = 0; number < blockDim.x; number++) {
    var &thread = threads[number];
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    thread.context.uc_link = &scheduler;
    thread.copies = {{}};
    thread.has_ended = false;
    makecontext(&thread.context, [] { kernel(), threads[threadIdx.x].has_ended = true; }, 0);
  }
  for (var round = progress - 1; round != progress;) {
    round = progress;
    for (u32 first = 0; first < blockDim.x; first += 32) {
      for (var turn = progress - 1; turn != progress;) {
        turn = progress;
        for (threadIdx.x = first; threadIdx.x < std::min(first + 32, blockDim.x); threadIdx.x++)
          if (!threads[threadIdx.x].has_ended) swapcontext(&scheduler, &threads[threadIdx.x].context);
      }
    }
  }
  if (workgroup.arrived) abort();  // some threads have missed a barrier
}

template <class... Buffers> void launch(void (*entry)(Buffers...), u32 groups, u32 size, void **buffers) {
  std::tuple<Buffers...> arguments{Buffers(*buffers++)...};
  kernel = [&] { std::apply(entry, arguments); };
  blockDim.x = size;
  for (blockIdx.x = 0; blockIdx.x < groups; blockIdx.x++) run_workgroup();
}

struct Function { void (*launch)(u32, u32, void **); size_t parameters; };
template <class... Buffers> constexpr size_t count(void (*)(Buffers...)) { return sizeof...(Buffers); }
template <auto entry> constexpr Function function_of = {
  [](u32 groups, u32 size, void **buffers) { launch(entry, groups, size, buffers); }, count(entry)};
