"""The WebGPU back end, which runs our own kernels."""

from stemsep.backends import hardware, known, limits
from stemsep.backends.backend import Backend, Finding, LoadRequest
from stemsep.backends.execution.process import Launch, Scope, Worker
from stemsep.backends.execution.runner import Runner
from stemsep.backends.failures import Absent, Failure, KnownError
from stemsep_models.model import Variant

ROUTE = "stemsep.backends.webgpu.route:Kernels"
LANES = 2  # one segment's stems are read while the next one runs; they share their working memory


class WebGpu(Backend):
    name = "webgpu"
    revision = "kernels-1"  # raise it when its speed changes
    errors = (
        KnownError(
            "Failed to get a WebGPU adapter",
            "WebGPU finds no usable GPU",
            "install or update the graphics driver (on Linux, with its Vulkan part and the "
            "loader: libvulkan1, vulkan-loader or vulkan-icd-loader)",
        ),
        KnownError(
            r"(?i)device (?:is |was )?lost",
            "the GPU was reset or removed",
            "if that happens again, update the graphics driver",
            transient=True,
        ),
    )

    def expected(self) -> bool:
        return hardware.may_have_gpu()

    def open(self, request: LoadRequest) -> Runner:
        variant = Variant("kernels", "mixed" if self.precision == "mixed" else "fp32")
        # A software adapter is far slower than the CPU back end, so only `-d webgpu` takes one.
        software = limits.allows_software_gpu() and not self.has_stand_in
        worker, device = _start(request.scope, software=software)
        return known.load_and_check(worker, request.networks, variant, {}, device)

    def diagnose(self, scope: Scope) -> Finding:
        if not self.expected():
            raise Absent("there is no GPU")
        _, device = _start(scope, software=False)
        return Finding(self.name, "working", device)


def _start(scope: Scope, *, software: bool) -> tuple[Worker, str]:
    """A worker that has opened a GPU, and that GPU's name."""
    route = (ROUTE, "software") if software else (ROUTE,)
    worker = Worker(Launch(route, lanes=LANES, on_gpu=not software), scope)
    try:
        return worker, str(worker.describe()["device"])
    except Failure:
        worker.kill()
        raise
