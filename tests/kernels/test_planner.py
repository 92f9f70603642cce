import numpy as np
import psutil
import pytest

from stemsep.kernels.planner import plan_graph
from stemsep.kernels.shader import Limits
from stemsep.kernels.values import MOST_JOINED, Unsupported
from stemsep_models import Variant, load_model
from stemsep_models.writer import MICROSOFT


@pytest.fixture(scope="module")
def path(tiny_repo, tmp_path_factory):
    (network,) = load_model("htdemucs_6s", tmp_path_factory.mktemp("graphs"), tiny_repo).networks
    return network.graph(Variant("kernels")).file()


@pytest.fixture(scope="module")
def plan(path):
    return plan_graph(path, Limits())


def test_nothing_is_overwritten_before_its_last_reader(plan):
    holds = {plan.slots[buffer]: buffer for buffer in plan.inputs.values()}
    for kernel in plan.kernels:
        holds[plan.slots[kernel.output]] = kernel.output
        assert kernel.output.bytes <= plan.slot_bytes[plan.slots[kernel.output]]
        assert all(holds[plan.slots[each]] is each for each in kernel.inputs if each in plan.slots)
    assert set(plan.outputs.values()) <= set(holds.values())
    assert sum(plan.slot_bytes) < sum(buffer.bytes for buffer in plan.slots) / 3


def test_submissions_are_short_and_leave_nothing_out(path, plan):
    most = max(kernel.work for kernel in plan.kernels) / 3
    short = plan_graph(path, Limits(submission_work=most))
    assert all(sum(kernel.work for kernel in each) <= most for each in short.submissions)
    assert len(short.kernels) > len(plan.kernels)
    assert workgroups(short) == workgroups(plan)


def workgroups(plan):
    return [(kernel.functions, group) for kernel in plan.kernels for group in kernel.groups]


def test_the_weights_keep_one_file_open(path):
    """A Mac allows a process 256, and a model has more tensors."""
    before = len(psutil.Process().open_files())
    plan = plan_graph(path, Limits())
    assert len(plan.constants) > 100 and len(psutil.Process().open_files()) <= before + 1


def test_a_transformer_block_is_three_kernels(graph_file):
    def write(g, x):
        hidden = g.linear(g.layer_norm(x, np.ones(128)), np.ones((512, 128)), np.ones(512))
        hidden = g.op("Gelu", hidden)
        return g.op("Add", x, g.linear(hidden, np.ones((128, 512)), np.ones(128)))

    kernels = plan_graph(graph_file(write, [(1, 9, 128)], (1, 9, 128)), Limits()).kernels
    assert [kernel.label.split()[0] for kernel in kernels] == ["norm", "product", "product"]


def test_a_join_of_many_pieces_binds_few_buffers_at_once(graph_file):
    def write(g, x):
        return g.op("Concat", *(g.linear(x, np.eye(4) * n) for n in range(100)), axis=1)

    kernels = plan_graph(graph_file(write, [(1, 2, 4)], (1, 200, 4)), Limits()).kernels
    assert max(len(kernel.inputs) for kernel in kernels) <= MOST_JOINED


def attend(g, x):
    return g.op("MultiHeadAttention", x, x, x, num_heads=1, scale=1.0, domain=MICROSOFT)


@pytest.mark.parametrize(
    ("write", "shape", "reason"),
    [
        (lambda g, x: x, (2**25 + 2**18,), "a buffer of 129 MiB, and the GPU allows 128 MiB"),
        (lambda g, x: g.op("Cos", x), (4,), "no kernel implements Cos"),
        (attend, (1, 2, 6), "heads of 6 channels"),
        (attend, (1, 2, 512), "do not fit the GPU's shared memory"),
    ],
)
def test_what_cannot_run_is_refused_with_its_reason(graph_file, write, shape, reason):
    with pytest.raises(Unsupported, match=reason):
        plan_graph(graph_file(write, [shape], shape), Limits())
