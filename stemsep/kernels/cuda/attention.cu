// A workgroup takes a block of one head's queries, and streams the keys and values past them.
// Each warp keeps its queries, its scores and its results in registers.

constexpr i32 HEIGHT = THREADS / 2 * ROWS_EACH, BLOCKS = (QUERIES + HEIGHT - 1) / HEIGHT;
constexpr i32 CHUNKS = SIZE / 8, STEPS = (KEYS + TILE - 1) / TILE;
constexpr f32 LOWEST = -1e30f;
static_assert(HEIGHT <= 2 * TILE, "the queries pass through the second stage");
// Keys and then values. The spare chunk puts the same chunk of eight rows in eight banks.
__shared__ vec4u stages[2][2 * TILE][CHUNKS + 1];

const i32 batch = group / (BLOCKS * HEADS), head = group / BLOCKS % HEADS;
const i32 top = group % BLOCKS * HEIGHT, own = thread / 32 * 16 * ROWS_EACH, lane = thread % 32;

// Keys and queries past the end repeat the last, and count for nothing.
let fetch = [&](i32 step) {
  SHARE_OUT(item, TILE * CHUNKS) {
    const i32 row = item / CHUNKS, chunk = item % CHUNKS, key = min(step * TILE + row, KEYS - 1);
    fetch_key(&stages[step % 2][row][chunk], batch, key, head, chunk);
    fetch_value(&stages[step % 2][TILE + row][chunk], batch, key, head, chunk);
  }
  close_copies();
};

// The four lanes that share a row.
let row_max = [](vec4f a) {
  var most = fmaxf(fmaxf(a.x, a.y), fmaxf(a.z, a.w));
  most = fmaxf(most, __shfl_xor_sync(~0u, most, 1));
  return fmaxf(most, __shfl_xor_sync(~0u, most, 2));
};
let row_sum = [](f32 sum) {
  sum += __shfl_xor_sync(~0u, sum, 1);
  return sum + __shfl_xor_sync(~0u, sum, 2);
};

SHARE_OUT(item, HEIGHT * CHUNKS) {
  const i32 row = item / CHUNKS, chunk = item % CHUNKS;
  fetch_query(&stages[1][row][chunk], batch, min(top + row, QUERIES - 1), head, chunk);
}
fetch(0);
await_copies<0>();
workgroupBarrier();
vec4u queries[ROWS_EACH][SIZE / 16];
EACH(i, ROWS_EACH) EACH(k, SIZE / 16) {
  queries[i][k] = load_matrices(&stages[1][own + 16 * i + lane % 16][2 * k + lane / 16]);
}

vec4f heard[ROWS_EACH][SIZE / 16][2] = {};
f32 highest[ROWS_EACH][2], totals[ROWS_EACH][2] = {};
EACH(i, ROWS_EACH) EACH(half, 2) highest[i][half] = LOWEST;

#pragma unroll 1
for (i32 step = 0; step < STEPS; step++) {
  await_copies<0>();
  workgroupBarrier();
  if (step + 1 < STEPS) fetch(step + 1);
  let stage = stages[step % 2];

  vec4f scores[ROWS_EACH][TILE / 16][2] = {};
  EACH(k, SIZE / 16) EACH(j, TILE / 16) {
    let keys = load_matrices(&stage[16 * j + lane / 16 * 8 + lane % 8][2 * k + lane / 8 % 2]);
    EACH(i, ROWS_EACH) multiply_add(scores[i][j], queries[i][k], keys);
  }
  if (KEYS % TILE && step == STEPS - 1) {
    EACH(i, ROWS_EACH) EACH(j, TILE / 16) EACH(half, 2) {
      let is_key = 16 * j + lane % 4 * 2 + vec4i(0, 1, 8, 9) < KEYS % TILE;
      scores[i][j][half] = select(LOWEST, scores[i][j][half], is_key);
    }
  }

  // Brings the sums so far to the highest score, and turns scores into shares.
  EACH(i, ROWS_EACH) EACH(half, 2) {
    vec4f most = highest[i][half], total = 0;
    EACH(j, TILE / 16) most = max(most, scores[i][j][half]);
    let raised = row_max(most);
    let fade = exp2f((highest[i][half] - raised) * SCALE);
    EACH(j, TILE / 16) {
      scores[i][j][half] = exp2(scores[i][j][half] * SCALE - raised * SCALE);
      total += scores[i][j][half];
    }
    EACH(k, SIZE / 16) heard[i][k][half] *= fade;
    totals[i][half] = totals[i][half] * fade + (total.x + total.y) + (total.z + total.w);
    highest[i][half] = raised;
  }

  EACH(j, TILE / 16) {
    vec4u shares[ROWS_EACH];
    EACH(i, ROWS_EACH) {
      let upper = narrow(scores[i][j][0]), lower = narrow(scores[i][j][1]);
      shares[i] = {upper.x, lower.x, upper.y, lower.y};
    }
    EACH(k, SIZE / 16) {
      let values = load_transposed_matrices(&stage[TILE + 16 * j + lane % 16][2 * k + lane / 16]);
      EACH(i, ROWS_EACH) multiply_add(heard[i][k], shares[i], values);
    }
  }
}

// Neighbouring lanes trade two channels, so that each has four in a row.
EACH(i, ROWS_EACH) EACH(half, 2) {
  let scale = 1 / row_sum(totals[i][half]);
  const i32 query = top + own + 16 * i + 8 * half + lane / 4, is_odd = lane % 2;
  EACH(k, SIZE / 16) {
    let mine = heard[i][k][half] * scale;
    let first = __shfl_xor_sync(~0u, is_odd ? mine.x : mine.z, 1);
    let second = __shfl_xor_sync(~0u, is_odd ? mine.y : mine.w, 1);
    let four = is_odd ? vec4f(first, second, mine.z, mine.w) : vec4f(mine.x, mine.y, first, second);
    const i32 vector = 4 * k + 2 * is_odd + lane % 4 / 2;
    if (query < QUERIES && vector < VECTORS) finish(batch, query, head, vector, four);
  }
}
