"""One pod: its network, its containers in their order, and its status."""

import threading

from tests.e2e.runner.container import Container, now


class Pod:
    def __init__(self, node, manifest):
        self.node, self.manifest = node, manifest
        spec, metadata = manifest["spec"], manifest["metadata"]
        self.name, self.hostname = metadata["name"], spec.get("hostname", metadata["name"][:63])
        self.folder = node.folder / metadata["uid"]
        self.folder.mkdir()
        self.hosts = self.folder / "hosts"
        self.hosts.touch()
        self.namespace = self.address = None
        self.stopping, self.grace_seconds = threading.Event(), spec["terminationGracePeriodSeconds"]

        policy = spec["restartPolicy"]
        init_policy = "Never" if policy == "Never" else "OnFailure"
        self.init_containers = [Container(self, each, init_policy) for each in spec.get("initContainers", [])]
        self.containers = [Container(self, each, policy) for each in spec["containers"]]
        self._start_time, self._conditions = now(), {}
        self.thread = node.spawn(self._run)

    def _run(self):
        if any("restartPolicy" in container.spec for container in self.init_containers):
            raise NotImplementedError("The pod runner does not know sidecars among the init containers.")
        with self.node.network.pod() as (self.namespace, self.address):
            self.manifest["status"]["podIP"] = self.address
            self.write_hosts()
            for container in self.init_containers:
                container.run()
                if not container.succeeded:
                    return
            for thread in [self.node.spawn(container.run) for container in self.containers]:
                thread.join()

    def stop(self, grace_seconds):
        self.grace_seconds = grace_seconds
        self.stopping.set()
        if not grace_seconds:
            for container in (*self.init_containers, *self.containers):
                container.kill()

    def write_hosts(self):
        services = self.node.services.hosts(self.manifest["metadata"]["namespace"])
        own = [f"{self.address} {self.hostname}"] if self.address else []
        text = "\n".join(["127.0.0.1 localhost", *own, *services, ""])
        if text != self.hosts.read_text():
            with self.hosts.open("r+") as file:  # In place and never empty, since containers are reading it.
                file.write(text)
                file.truncate()

    def status(self):
        ended = not self.thread.is_alive()
        statuses = [container.status for container in self.containers]
        if ended:
            phase = "Succeeded" if all(container.succeeded for container in self.containers) else "Failed"
        elif any("waiting" in status["state"] and "lastState" not in status for status in statuses):
            phase = "Pending"
        else:
            phase = "Running"
        ready = all(status["ready"] for status in statuses)
        initialized = all(container.succeeded for container in self.init_containers)
        for kind, holds in {"Initialized": initialized, "ContainersReady": ready, "Ready": ready}.items():
            if self._conditions.get(kind, {}).get("status") != str(holds):
                self._conditions[kind] = {"type": kind, "status": str(holds), "lastTransitionTime": now()}
        return {
            "phase": phase,
            "podIP": self.address,
            "startTime": self._start_time,
            "conditions": list(self._conditions.values()),
            "initContainerStatuses": [container.status for container in self.init_containers],
            "containerStatuses": statuses,
        }
