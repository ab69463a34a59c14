"""A pod under admission, with the few changes that vendors may make to it."""

from attrs import frozen

from hami_extender.model.fields import Json, objects, optional, section
from hami_extender.model.pod import Container, Role, declared_containers, read_container


@frozen
class ContainerDraft:
    raw: Json
    role: Role

    @property
    def current(self) -> Container:
        return read_container(self.raw, self.role)

    @property
    def privileged(self) -> bool:
        return optional(section(self.raw, "securityContext"), "privileged", False)

    def has(self, resource: str) -> bool:
        return resource in self.current.resources

    def has_any(self, resources: frozenset[str]) -> bool:
        return not resources.isdisjoint(self.current.resources)

    def set_amount(self, resource: str, amount: int) -> None:
        """The API server refuses a request that differs from its limit, so both change."""
        if not resource:  # The config may leave a resource unnamed.
            return
        if self.has(resource) and self.current.amount(resource) == amount:
            return
        resources = _opened(self.raw, "resources")
        _opened(resources, "limits")[resource] = str(amount)
        if resource in section(resources, "requests"):
            resources["requests"][resource] = str(amount)

    def limit_requests(self, names: frozenset[str]) -> None:
        """Give these resources the limit that the API server insists on, where only a request is written."""
        self._copy_missing(names, source="requests", target="limits")

    def request_limits(self, names: frozenset[str]) -> None:
        self._copy_missing(names, source="limits", target="requests")

    def _copy_missing(self, names: frozenset[str], *, source: str, target: str) -> None:
        resources = section(self.raw, "resources")
        for name, amount in section(resources, source).items():
            if name in names and section(resources, target).get(name) is None:
                _opened(resources, target)[name] = amount

    def has_env(self, name: str) -> bool:
        return any(variable.get("name") == name for variable in objects(self.raw, "env"))

    def set_env(self, name: str, value: str) -> None:
        """The last variable of a name wins, so append one unless it says the same already."""
        env = objects(self.raw, "env")
        same = [variable for variable in env if variable.get("name") == name]
        if not same or "valueFrom" in same[-1] or same[-1].get("value", "") != value:
            self.raw["env"] = [*env, {"name": name, "value": value}]


@frozen
class PodDraft:
    raw: Json

    @property
    def spec(self) -> Json:
        return section(self.raw, "spec")

    @property
    def containers(self) -> list[ContainerDraft]:
        return [ContainerDraft(raw, role) for raw, role in declared_containers(self.spec)]

    def annotate(self, key: str, value: str) -> None:
        _opened(_opened(self.raw, "metadata"), "annotations")[key] = value

    def annotation(self, key: str) -> str | None:
        annotations = section(section(self.raw, "metadata"), "annotations")
        return optional(annotations, key, "") if key in annotations else None

    def forget(self, keys: frozenset[str]) -> None:
        """Remove these annotations and labels."""
        for kind in ("annotations", "labels"):
            found = section(section(self.raw, "metadata"), kind)
            for key in keys & found.keys():
                del found[key]

    def default_runtime_class(self, name: str) -> None:
        if name and not self.spec.get("runtimeClassName"):
            self.spec["runtimeClassName"] = name


def _opened(parent: Json, key: str) -> Json:
    parent[key] = child = section(parent, key)
    return child
