"""Has autotuned kernels take chosen configs."""

from dataclasses import dataclass
from typing import Any

from ..messages.job import Intervention


@dataclass
class UseConfigs(Intervention):
    configs: dict[str, str]  # by kernel. Any other kernel takes its first

    def describe(self) -> str:
        return "with " + "; ".join(f"{config} for {key.rpartition(':')[2]}" for key, config in self.configs.items())

    def before_running(self, session: Any) -> None:
        session.tuning.wanted = self.configs
