// The part of WGSL that the templates use, in C++.

#define let const auto
#define var auto
#define fn __device__ __forceinline__ auto

using f32 = float;
using i32 = int;
using u32 = unsigned;
template <class T, int size> using array = T[size];
template <class T> using atomic = T;

#define OPERATOR(sign, Result) \
  friend fn operator sign(vec4 a, vec4 b) -> Result { \
    return {a.x sign b.x, a.y sign b.y, a.z sign b.z, a.w sign b.w}; \
  }

template <class T> struct alignas(16) vec4 {
  T x, y, z, w;
  vec4() = default;
  __device__ vec4(T all) : x(all), y(all), z(all), w(all) {}
  __device__ vec4(T x, T y, T z, T w) : x(x), y(y), z(z), w(w) {}
  template <class U> __device__ explicit vec4(vec4<U> a) : x(a.x), y(a.y), z(a.z), w(a.w) {}
  fn operator[](i32 lane) const -> T { return reinterpret_cast<const T *>(this)[lane]; }
  fn operator-() const -> vec4 { return {-x, -y, -z, -w}; }
  fn operator+=(vec4 other) { *this = *this + other; }
  fn operator*=(vec4 other) { *this = *this * other; }
  OPERATOR(+, vec4) OPERATOR(-, vec4) OPERATOR(*, vec4) OPERATOR(/, vec4)
  OPERATOR(<, vec4<bool>) OPERATOR(>, vec4<bool>)
};
using vec4f = vec4<f32>;
using vec4i = vec4<i32>;
using vec4u = vec4<u32>;

struct alignas(8) vec2u {
  u32 x, y;
  fn operator[](i32 lane) const -> u32 { return reinterpret_cast<const u32 *>(this)[lane]; }
};

struct vec2f {
  f32 x, y;
  fn operator[](i32 lane) const -> f32 { return lane ? y : x; }
};

struct mat4x4f {
  vec4f columns[4];
  mat4x4f() = default;
  __device__ mat4x4f(vec4f a, vec4f b, vec4f c, vec4f d) : columns{a, b, c, d} {}
  fn operator[](i32 column) const -> vec4f { return columns[column]; }
  fn operator*(f32 by) const -> mat4x4f {
    return {columns[0] * by, columns[1] * by, columns[2] * by, columns[3] * by};
  }
};

fn transpose(mat4x4f m) -> mat4x4f {
  let row = [&](i32 at) { return vec4f(m[0][at], m[1][at], m[2][at], m[3][at]); };
  return {row(0), row(1), row(2), row(3)};
}

#define UNARY(name, scalar) \
  fn name(vec4f a) -> vec4f { return {scalar(a.x), scalar(a.y), scalar(a.z), scalar(a.w)}; }
#define BINARY(name, scalar) \
  fn name(vec4f a, vec4f b) -> vec4f { \
    return {scalar(a.x, b.x), scalar(a.y, b.y), scalar(a.z, b.z), scalar(a.w, b.w)}; \
  }
UNARY(abs, fabsf) UNARY(exp, expf) UNARY(exp2, exp2f) UNARY(sqrt, sqrtf) UNARY(inverseSqrt, rsqrtf)
BINARY(min, fminf) BINARY(max, fmaxf)

fn inverseSqrt(f32 a) -> f32 { return rsqrtf(a); }
fn fma(vec4f a, vec4f b, vec4f c) -> vec4f { return a * b + c; }
fn any(vec4<bool> a) -> bool { return a.x | a.y | a.z | a.w; }
fn select(vec4f no, vec4f yes, vec4<bool> a) -> vec4f {
  return {a.x ? yes.x : no.x, a.y ? yes.y : no.y, a.z ? yes.z : no.z, a.w ? yes.w : no.w};
}
fn swap_pairs(vec4f a) -> vec4f { return {a.y, a.x, a.w, a.z}; }

fn workgroupBarrier() { __syncthreads(); }
fn atomicStore(i32 *place, i32 value) { *place = value; }
fn atomicLoad(const i32 *place) -> i32 { return *place; }
