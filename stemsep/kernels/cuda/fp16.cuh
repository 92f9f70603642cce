// Values in fp16. A chunk is eight of them in a `vec4u`, and the most that one thread can move.

fn widen(vec2u halves) -> vec4f {
  let low = unpack2x16float(halves.x), high = unpack2x16float(halves.y);
  return {low.x, low.y, high.x, high.y};
}

fn narrow(vec4f a) -> vec2u { return {pack2x16float(a.x, a.y), pack2x16float(a.z, a.w)}; }

fn chunk_of(vec4f first, vec4f second) -> vec4u {
  let low = narrow(first), high = narrow(second);
  return {low.x, low.y, high.x, high.y};
}

// A warp's product of two 16 by 16 matrices. Lane 4 r + c holds the sums of rows r and r + 8, each
// in columns 2 c, 2 c + 1, 2 c + 8 and 2 c + 9.
fn multiply_add(vec4f (&sums)[2], vec4u left, vec4u right) {
  multiply_add(sums[0].x, sums[0].y, sums[1].x, sums[1].y, left, right.x, right.y);
  multiply_add(sums[0].z, sums[0].w, sums[1].z, sums[1].w, left, right.z, right.w);
}

// An unrolled loop, so that arrays with its index stay in registers.
#define EACH(index, count) _Pragma("unroll") for (i32 index = 0; index < (count); index++)

// Shares out so many items among a workgroup's threads.
#define SHARE_OUT(item, count) \
  EACH(turn, ((count) + THREADS - 1) / THREADS) \
  if (let item = turn * THREADS + thread; (count) % THREADS == 0 || item < (count))
