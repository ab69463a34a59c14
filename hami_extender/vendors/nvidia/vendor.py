"""NVIDIA's inventory, requests and admission."""

from attrs import evolve, frozen

from hami_extender.model.card import CardState, Inventory
from hami_extender.model.fields import Json
from hami_extender.model.node import Node
from hami_extender.model.pod import Container, Pod, Role
from hami_extender.model.rejection import Reason, Rejection
from hami_extender.model.request import WHOLE_CARD, Mib, Percent, Request
from hami_extender.vendors import checks
from hami_extender.vendors.ask import Ask, Grouper
from hami_extender.vendors.base import Vendor, refuse_above_100
from hami_extender.vendors.config import read_section
from hami_extender.vendors.draft import ContainerDraft, PodDraft
from hami_extender.vendors.nvidia.config import Config
from hami_extender.vendors.nvidia.numa import numa_groups
from hami_extender.vendors.registers import TRUE_WORDS, comma_cards, json_cards
from hami_extender.vendors.selectors import SelectorKeys, comma_list

CORDON_KEY = "hami.io/device-cordon"
MODE_KEY = "nvidia.com/vgpu-mode"
NUMA_BIND_KEY = "nvidia.com/numa-bind"
NUMA_BOUND = "numa-bound"


@frozen(kw_only=True, eq=False)
class Nvidia(Vendor):
    config: Config

    @property
    def _share_names(self) -> tuple[str, str, str]:
        return self.resources.memory, self.config.resource_memory_percentage_name, self.resources.cores

    def read_inventory(self, node: Node) -> Inventory | None:
        if not (text := node.annotations.get(self.register_key, "").strip()):
            return None
        # Plugins before v2.8 write the comma form, and count app containers only.
        modern = text.startswith(("[", "{", "null"))
        cards = json_cards(text) if modern else comma_cards(text)
        if cordoned := comma_list(node.annotations.get(CORDON_KEY, "")):
            cards = [evolve(card, cordoned=card.id in cordoned) for card in cards]
        return Inventory(node.name, tuple(cards), rows_for_init=modern)

    def switched_off(self, node: Node) -> bool:
        return node.allocatable.get(self.resources.count) == 0

    def admit(self, container: ContainerDraft, pod: PodDraft) -> bool:
        config, asked = self.config, container.current
        memory, percentage, cores = self._share_names
        refuse_above_100(asked, percentage)
        refuse_above_100(asked, cores)
        if (priority := asked.amount(config.resource_priority_name)) is not None:
            container.set_env("CUDA_TASK_PRIORITY", str(priority))
        if config.gpu_core_policy not in ("", "default"):
            container.set_env("GPU_CORE_UTILIZATION_POLICY", config.gpu_core_policy)
        shares = any(map(container.has, self._share_names))
        if shares and not container.has(self.resources.count) and config.default_count > 0:
            container.set_amount(self.resources.count, config.default_count)
        if config.overwrite_env and not container.current.amount(self.resources.count):
            container.set_env("NVIDIA_VISIBLE_DEVICES", "none")
        if not container.has(self.resources.count):
            return False
        whole = asked.amount(percentage) == 100 or not (container.has(percentage) or container.has(memory))
        if whole and cores and not container.has(cores):
            container.set_amount(cores, checks.ALL_CORES)
        pod.default_runtime_class(config.runtime_class_name)
        return True

    def request(self, container: Container, pod: Pod) -> Request | None:
        if self.resources.count not in container.resources:
            for name in self._share_names:
                if name in container.resources:
                    raise container.refusal(name, f"needs {self.resources.count} beside it")
        if (request := super().request(container, pod)) is None:
            return None
        percentage = container.amount(self.config.resource_memory_percentage_name)
        memory = request.memory
        if memory == WHOLE_CARD and percentage:
            memory = Percent(min(percentage, 100))
        elif memory == WHOLE_CARD and self.config.default_memory:
            memory = Mib(self.config.default_memory)
        selector = request.selector
        if modes := pod.annotations.get(MODE_KEY, "").strip():
            selector = evolve(selector, modes=modes)
        numa_bound = pod.annotations.get(NUMA_BIND_KEY) in TRUE_WORDS
        return Request(request.count, memory, request.cores, selector, NUMA_BOUND if numa_bound else None)

    def grouper(self, ask: Ask) -> Grouper | None:
        return numa_groups if ask.request.detail == NUMA_BOUND else None

    def screen(self, ask: Ask, state: CardState) -> Rejection | None:
        if ask.role is not Role.APP and not ask.inventory.rows_for_init:
            return Rejection(
                state.card.id, Reason.MODE, "a plugin that serves init containers", "an older one"
            )
        if state.card.mode == "mig":
            return Rejection(state.card.id, Reason.PARTITION, "a shared card", "one in MIG mode")
        return super().screen(ask, state)


def configure(config: Json) -> list[Vendor]:
    section = read_section(config, "nvidia", Config)
    others = (section.resource_memory_percentage_name, section.resource_priority_name)
    return [
        Nvidia(
            word="NVIDIA",
            resources=section.resources(*others, memory_unit=section.memory_factor),
            allocated_key="hami.io/vgpu-devices-allocated",
            to_allocate_key="hami.io/vgpu-devices-to-allocate",
            register_key="hami.io/node-nvidia-register",
            handshake_key="hami.io/node-handshake",
            id_selectors=(SelectorKeys("nvidia.com/use-gpuuuid", "nvidia.com/nouse-gpuuuid"),),
            type_selectors=(SelectorKeys("nvidia.com/use-gputype", "nvidia.com/nouse-gputype"),),
            default_cores=section.default_cores,
            option_keys=(MODE_KEY, NUMA_BIND_KEY),
            node_keys=(CORDON_KEY,),
            config=section,
        )
    ]
