"""MMEngine's runner, on the device that we choose and with a schedule that can be lengthened."""

import atexit
import copy
import warnings
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.registry import MODEL_WRAPPERS
from mmengine.runner import Runner

from maskwright.models.devices import checked_device
from maskwright.models.process_group import leave_group


def choose_device(name: str | None) -> torch.device:
    """Return the named device, or else MMEngine's choice, but the CPU in place of Apple's GPU.

    That GPU has no adaptive pooling to sizes that do not divide the input, which PSPNet needs.
    """
    if name:
        checked_device(name)
    return torch.device(name or ("cpu" if get_device() == "mps" else get_device()))


class PortableRunner(Runner):
    """Run on `cfg.device`, spread over CPU processes, and test methods that have no weights."""

    def setup_env(self, env_cfg: dict) -> None:
        self.device = choose_device(self.cfg.get("device"))
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)
        if self.launcher == "pytorch" and self.device.type == "cpu" and not is_distributed():
            torch.distributed.init_process_group("gloo")
            atexit.register(leave_group)
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: torch.nn.Module) -> torch.nn.Module:
        if not any(parameter.requires_grad for parameter in model.parameters()):
            return model.to(self.device)  # DistributedDataParallel refuses such a model
        if is_model_wrapper(model) or self.device.type == get_device() != "cpu":
            return super().wrap_model(model_wrapper_cfg, model)
        model = revert_sync_batchnorm(model.to(self.device))
        if not self.distributed:
            return model
        wrapper = {
            "type": "MMDistributedDataParallel",
            "broadcast_buffers": False,
            "find_unused_parameters": self.cfg.get("find_unused_parameters", False),
            **(model_wrapper_cfg or {}),
        }
        return MODEL_WRAPPERS.build(wrapper, default_args={"module": model})

    def resume(self, filename: str, **options: Any) -> None:
        """Resume. If the run's length has changed, go on as if it had always been this long."""
        super().resume(filename, **{"map_location": "cpu", **options})
        planned = {
            by_epoch: self.message_hub.get_info(key)
            for by_epoch, key in ((True, "max_epochs"), (False, "max_iters"))
        }
        schedulers = self.param_schedulers
        if planned[False] in (None, self.max_iters) or not isinstance(schedulers, list):
            return
        if any(getattr(scheduler, "need_val_args", False) for scheduler in schedulers):
            return  # it follows the metrics, which cannot be replayed

        settings = copy.deepcopy(self.cfg.param_scheduler)
        settings = settings if isinstance(settings, list | tuple) else [settings]
        for setting, saved in zip(settings, schedulers, strict=True):
            if saved.end == planned[saved.by_epoch]:
                setting.pop("end", None)  # it lasted to the end of the run, and so it does now
        self._replay(list(settings))

    def _replay(self, settings: list[dict]) -> None:
        """Build the schedulers anew and step them to the present, as each rate needs the last."""
        for group in self.optim_wrapper.param_groups:
            first = {k.removeprefix("initial_"): v for k, v in group.items() if "initial_" in k}
            group.update(first)
        self.param_schedulers = self.build_param_scheduler(settings)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Detected call of `scheduler.step")
            for step in range(max(self.iter, self.epoch)):
                for scheduler in self.param_schedulers:
                    if step < (self.epoch if scheduler.by_epoch else self.iter):
                        scheduler.step()
