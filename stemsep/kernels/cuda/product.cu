// A workgroup makes one tile of the result. Slabs of both operands pass through shared memory in
// STAGES, so that later ones are on their way while one is multiplied.

constexpr i32 HEIGHT = 16 * DOWN * ROWS_EACH, CHUNKS = DEPTH / 8;
constexpr i32 BLOCKS = ACROSS * COLUMNS_EACH * TWINS, RIGHT_CHUNKS = DEPTH / 16 * BLOCKS * 32;
__shared__ vec4u left[STAGES][HEIGHT * CHUNKS], right[STAGES][RIGHT_CHUNKS];

const i32 batch = group / (TILES_DOWN * TILES_ACROSS), side = group % TILES_ACROSS;
const i32 top = group / TILES_ACROSS % TILES_DOWN * HEIGHT;
const i32 lane = thread % 32, y = thread / 32 / ACROSS, x = thread / 32 % ACROSS;
let weights = packed_right() + (batch * TILES_ACROSS + side) * STEPS * RIGHT_CHUNKS;

// A row's chunks are shuffled, so that the same chunk of eight rows lies in eight banks.
let place = [](u32 row, u32 chunk) { return row * CHUNKS + (chunk ^ row * CHUNKS / 8 % CHUNKS); };

// Rows past the edge repeat the last, and their sums are dropped.
let fetch = [&](i32 step) {
  if (step < STEPS) {
    SHARE_OUT(item, HEIGHT * CHUNKS) {
      const i32 row = item / CHUNKS, chunk = item % CHUNKS;
      let to = &left[step % STAGES][place(row, chunk)];
      fetch_left(to, batch, min(top + row, ROWS - 1), step * CHUNKS + chunk);
    }
    SHARE_OUT(item, RIGHT_CHUNKS) {
      copy_chunk(&right[step % STAGES][item], weights + step * RIGHT_CHUNKS + item, true);
    }
  }
  close_copies();
};

constexpr i32 AHEAD = STAGES > 1 ? STAGES - 1 : 1;
vec4f sums[ROWS_EACH][COLUMNS_EACH * TWINS][2] = {};
EACH(step, AHEAD) fetch(step);
#pragma unroll 1
for (i32 step = 0; step < STEPS; step++) {
  await_copies<AHEAD - 1>();
  workgroupBarrier();
  fetch(step + AHEAD);
  EACH(k, DEPTH / 16) {
    vec4u rows[ROWS_EACH];
    EACH(i, ROWS_EACH) {
      let row = (y * ROWS_EACH + i) * 16 + lane % 16;
      rows[i] = load_matrices(&left[step % STAGES][place(row, 2 * k + lane / 16)]);
    }
    EACH(j, COLUMNS_EACH * TWINS) {
      let columns = right[step % STAGES][(k * BLOCKS + x * COLUMNS_EACH * TWINS + j) * 32 + lane];
      EACH(i, ROWS_EACH) multiply_add(sums[i][j], rows[i], columns);
    }
  }
}

EACH(i, ROWS_EACH) EACH(half, 2) EACH(j, COLUMNS_EACH) {
  const i32 row = top + (y * ROWS_EACH + i) * 16 + half * 8 + lane / 4;
  const i32 vector = ((side * ACROSS + x) * COLUMNS_EACH + j) * 4 + lane % 4;
  let has_row = ROWS % HEIGHT == 0 || row < ROWS;
  let has_vector = VECTORS % (4 * ACROSS * COLUMNS_EACH) == 0 || vector < VECTORS;
  if (has_row && has_vector) {
    finish_twins(batch, row, vector, sums[i][j * TWINS][half], sums[i][(j + 1) * TWINS - 1][half]);
  }
}
