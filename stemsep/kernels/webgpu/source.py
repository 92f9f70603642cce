"""Makes a WGSL module of a kernel. fp16 is packed into integers, so none needs `shader-f16`."""

import math

from stemsep.kernels.shader import LIBRARY, Kernel, lines

MOST_GROUPS = 65_535  # along one axis of a dispatch
PRELUDE = """
fn swap_pairs(x: vec4f) -> vec4f { return x.yxwz; }

fn widen(x: vec2u) -> vec4f { return vec4f(unpack2x16float(x.x), unpack2x16float(x.y)); }

// Rounds to the nearest first, since a driver may pack by cutting bits off.
fn narrow(x: vec4f) -> vec2u {
  let near = bitcast<vec4f>((bitcast<vec4u>(x) + vec4u(0x1000u)) & vec4u(0xffffe000u));
  return vec2u(pack2x16float(near.xy), pack2x16float(near.zw));
}
"""


def grid(kernel: Kernel) -> tuple[int, int]:
    layers = math.ceil(len(kernel.groups) / MOST_GROUPS)
    return math.ceil(len(kernel.groups) / layers), layers


def source(kernel: Kernel) -> str:
    (width, layers), groups = grid(kernel), kernel.groups
    bindings = (
        f"@group(0) @binding({index}) var<storage, {'read' if index else 'read_write'}> "
        f"{name}: array<{element}>;"
        for index, (name, element) in enumerate(kernel.bindings)
    )
    return f"""
{lines(bindings)}
{kernel.shared}
{PRELUDE}
{LIBRARY}
{kernel.functions}
@compute @workgroup_size({kernel.threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {{
  let group = {groups.start}u + id.y * {width}u + id.x;
  if ({f"group < {groups.stop}u" if layers > 1 else "true"}) {{ run(group, thread); }}
}}"""
