"""What a device tells of its energy, clocks and throttling. Each source of readings has a file."""

from finbench.hardware.device import Device
from finbench.hardware.sensors.amdgpu import AmdSensors
from finbench.hardware.sensors.base import Sensors
from finbench.hardware.sensors.nvml import NvidiaSensors
from finbench.hardware.sensors.rapl import CpuSensors

_BY_MAKER: dict[str | None, type[Sensors]] = {"nvidia": NvidiaSensors, "amd": AmdSensors}


def sensors_of(device: Device) -> Sensors:
    return (CpuSensors if device.type == "cpu" else _BY_MAKER.get(device.maker, Sensors))(device)
