"""The CUDA back end, and what `stemsep setup` installs for it."""

from contextlib import suppress
from pathlib import Path

from stemsep.backends import hardware, known
from stemsep.backends.backend import OWN_VERSION, Backend, Finding, LoadRequest, SetupPlan
from stemsep.backends.execution.process import Launch, Scope, Worker, probed
from stemsep.backends.execution.runner import LARGE_NETWORK, Runner
from stemsep.backends.failures import Absent, Failure, KnownError, Wrong
from stemsep.backends.hardware import Gpu
from stemsep.backends.installs import inventory
from stemsep.backends.installs.inventory import RuntimeInstall
from stemsep.backends.worker.routes import NOT_INSTALLED
from stemsep.errors import Message, Remedy, StemsepError, clause
from stemsep_models.model import Variant

ROUTE = "stemsep.backends.cuda.route:Kernels"
PACKAGE = "nvidia-cuda-nvrtc==13.0.*"
NO_RUNTIME = "no runtime for it is installed"
# What CUDA 13 needs, for which that release is built.
OLDEST_DRIVER = 580
OLDEST_CAPABILITY = 7.5  # Turing: the GTX 16 and RTX 20 series
LANES = 3  # at 0.1 GB each for htdemucs

ERRORS = (
    KnownError(
        r"(libcuda\.so[.\d]*): cannot open shared object file",
        "NVIDIA's driver library, {0}, is missing",
        "install the driver, and start a container with --gpus all",
    ),
    KnownError(
        "CUDA_ERROR_DEVICE_UNAVAILABLE|cuInit failed",
        "CUDA finds no free GPU",
        "check that 'nvidia-smi' lists it; after a driver update, restart the computer",
        transient=True,
    ),
    KnownError(
        "CUDA_ERROR_(INVALID_IMAGE|NO_BINARY_FOR_GPU)",
        "NVIDIA's driver is too old for this CUDA",
        f"install version {OLDEST_DRIVER} or newer",
    ),
    KnownError(
        "invalid value for --gpu-architecture",
        "this CUDA has no code for the card",
        "use WebGPU",
    ),
)


class Cuda(Backend):
    name = "cuda"
    vendor = "NVIDIA"
    errors = ERRORS

    def expected(self) -> bool:
        try:
            return bool(inventory.cuda_python() and hardware.nvidia_gpus())
        except StemsepError:  # the record of the runtimes cannot be read, which `open` says
            return bool(hardware.nvidia_gpus())

    def open(self, request: LoadRequest) -> Runner:
        if self.precision == "mixed":
            return self._load(request, Variant("kernels", "mixed"))
        if self.precision != "fp32":
            with suppress(Wrong):
                return self._load(request, Variant("kernels", "mixed"))
        return self._load(request, Variant("kernels", "fp32"))

    def _load(self, request: LoadRequest, variant: Variant) -> Runner:
        gpu, python = self._locate()
        is_large = any(network.operations >= LARGE_NETWORK for network in request.networks)
        launch = Launch(
            (ROUTE, python),
            environment=hardware.cuda_visibility(gpu),
            lanes=1 if is_large else LANES,
        )
        worker = Worker(launch, request.scope)
        try:
            return known.load_and_check(worker, request.networks, variant, {}, gpu.name)
        except Failure as failure:
            if failure.reason == NOT_INSTALLED:
                raise _without_compiler(python) from failure
            raise

    def is_listed(self) -> bool:
        gpus = [*hardware.nvidia_gpus(), *hardware.display_gpus()]
        return any(gpu.vendor == self.vendor for gpu in gpus)

    def diagnose(self, scope: Scope) -> Finding:
        try:
            gpu, python = self._locate(ask_driver=True)
        except Absent as absent:  # the chain passes over it in silence, but here it can be mended
            if absent.reason == NO_RUNTIME:
                return Finding(self.name, "failing", absent.reason, absent.remedy)
            raise
        driver = f", driver {gpu.driver}" if gpu.driver else ""
        try:
            build = probed(Launch((ROUTE, python)), scope).describe()["build"]
        except Absent as absent:
            raise _without_compiler(python) from absent
        return Finding(self.name, "working", f"{gpu}, with {build}{driver}")

    def plan_setup(self, gpu: Gpu) -> SetupPlan:
        if obstacle := unfit(gpu):
            raise StemsepError(f"Found {gpu}, but ", obstacle, ".")
        driver = f", and driver {gpu.driver}" if gpu.driver else ""
        return SetupPlan(
            f"Found {gpu}{driver}. Install NVIDIA's compiler, about 230 MB.",
            inventory.CUDA,
            OWN_VERSION,
            (PACKAGE,),
            vendor=self.vendor,
            command="stemsep setup --for nvidia",
        )

    def probe(self, install: RuntimeInstall, scope: Scope) -> None:
        probed(Launch((ROUTE, install.python)), scope).kill()

    def no_gpu(self) -> Failure:
        if any(gpu.vendor == self.vendor for gpu in hardware.gpus()):
            remedy = "install NVIDIA's own, and start a container with --gpus all"
            return Failure("the NVIDIA GPU has no compute driver", remedy=remedy)
        return super().no_gpu()

    def _locate(self, *, ask_driver: bool = False) -> tuple[Gpu, str]:
        """The card, and the interpreter that holds the runtime. Raises Failure without them."""
        gpus = hardware.nvidia_gpus(ask_driver=ask_driver)
        if not gpus:
            raise self.no_gpu()
        gpu = next((each for each in gpus if self.number in (None, each.number)), None)
        if gpu is None:
            raise Failure(f"there is no GPU {self.number}", remedy=Remedy.LIST_GPUS)
        if gpu.number is None:
            raise Failure(f"{gpu.name} is hidden", remedy="unset CUDA_VISIBLE_DEVICES")
        try:
            python = inventory.cuda_python()
        except StemsepError as error:
            raise Failure(clause(error)) from error
        if python is None:  # a runtime that the user named may well suit an older card or driver
            raise unfit(gpu) or Absent(NO_RUNTIME, remedy=Remedy.SET_UP_NVIDIA)
        if not Path(python).exists():
            raise Failure(f"its Python, {python}, is gone", remedy=Remedy.SET_UP_NVIDIA)
        return gpu, python


def unfit(gpu: Gpu) -> Failure | None:
    """Why the runtime that a set-up installs would not work with this GPU."""
    if 0 < gpu.capability < OLDEST_CAPABILITY:
        return Absent("CUDA 13 needs a GTX 16 or RTX card", remedy="WebGPU serves this one")
    major = gpu.driver.partition(".")[0]
    if major.isdecimal() and int(major) < OLDEST_DRIVER:
        remedy = Message(f"update it to {OLDEST_DRIVER} or newer, then ", Remedy.SET_UP_NVIDIA)
        return Failure(f"its driver, {gpu.driver}, is too old for CUDA 13", remedy=remedy)
    return None


def _without_compiler(python: str) -> Failure:
    return Failure(f"{python} lacks NVIDIA's compiler, NVRTC", remedy=Remedy.SET_UP_NVIDIA)
