"""The Helm chart. Docker stands in for Kubernetes, and starts each pod exactly as the chart renders it."""

import base64
import json
import subprocess

import pytest
import yaml

from tests.harness.cluster import ROOT
from tests.harness.console import wait_for
from tests.harness.containers import docker, inspect, run, sql_in, succeeds

CHART = ROOT / "deploy/helm/hearth"
CUSTOM = {
    "dataClaim": "shared",
    "tlsNames": ["sql.example.com"],
    "settings": {"spark.sql.shuffle.partitions": 7, "spark.sql.autoBroadcastJoinThreshold": 20000000},
    "master": {"env": [{"name": "HEARTH_SESSION_TIMEOUT", "value": "600"}]},
    "worker": {"resources": {"requests": {"cpu": 1, "memory": "1Gi"}, "limits": {"cpu": 1, "memory": "1Gi"}}},
}


def helm(*args, values):
    return run("helm", *args, CHART, "--values=-", input=json.dumps(values))


def render(values):
    """The chart's objects, by kind and name."""
    objects = filter(None, yaml.safe_load_all(helm("template", "sales", values=values)))
    return {(item["kind"], item["metadata"]["name"]): item for item in objects}


class Pod:
    def __init__(self, hosts, objects, owner):
        template = objects[owner]["spec"]["template"]
        pod = template["spec"]
        (self.spec,) = pod["containers"]
        identity, limits = pod["securityContext"], self.spec["resources"]["limits"]
        assert identity["fsGroup"] == 1000 and self.spec["securityContext"]["readOnlyRootFilesystem"]
        flags = [
            f"--user={identity['runAsUser']}:{identity['runAsGroup']}",
            "--read-only",
            *(f"--cap-drop={name}" for name in self.spec["securityContext"]["capabilities"]["drop"]),
            f"--memory={limits['memory'].removesuffix('i')}",
            f"--cpus={limits.get('cpu', 0)}",
            f"--stop-timeout={pod.get('terminationGracePeriodSeconds', 30)}",
            *(f"--env={variable['name']}={variable['value']}" for variable in self.spec["env"]),
        ]
        for (kind, name), item in objects.items():
            if kind == "Service" and item["spec"]["selector"].items() <= template["metadata"]["labels"].items():
                flags.append(f"--network-alias={name}")

        claims = objects[owner]["spec"].get("volumeClaimTemplates", [])
        volumes = {claim["metadata"]["name"]: hosts.volume(claim["metadata"]["name"]) for claim in claims}
        for volume in pod["volumes"]:
            if secret := volume.get("secret"):
                content = objects["Secret", secret["secretName"]]
                files = {name: base64.b64decode(text) for name, text in content.get("data", {}).items()}
                files |= {name: text.encode() for name, text in content.get("stringData", {}).items()}
                volumes[volume["name"]] = hosts.volume(secret["secretName"], files, mode=secret["defaultMode"])
            elif claim := volume.get("persistentVolumeClaim"):
                volumes[volume["name"]] = hosts.volume(claim["claimName"])
            else:
                assert volume["emptyDir"] == {}
                volumes[volume["name"]] = hosts.volume(f"empty {len(hosts.volumes)}")
        for mount in self.spec["volumeMounts"]:
            access = "ro" if mount.get("readOnly") else "rw"
            flags.append(f"--volume={volumes[mount['name']]}:{mount['mountPath']}:{access}")
        self.id = hosts.start(flags, self.spec["command"] + self.spec.get("args", []))

    def address(self):
        (network,) = inspect(self.id)["NetworkSettings"]["Networks"].values()
        return network["IPAddress"]

    def passes(self, probe):
        return succeeds(self.id, self.spec[probe]["exec"]["command"])


def install(hosts, values):
    """Starts the workers first, as Kubernetes may."""
    objects = render(values)
    deployment = ("Deployment", "sales-hearth-worker")
    workers = [Pod(hosts, objects, deployment) for _ in range(objects[deployment]["spec"]["replicas"])]
    assert not workers[0].passes("readinessProbe")
    master = Pod(hosts, objects, ("StatefulSet", "sales-hearth-master"))
    for pod in master, *workers:
        for probe in "startupProbe", "readinessProbe", "livenessProbe":
            wait_for(lambda pod=pod, probe=probe: pod.passes(probe))
    return master, workers


@pytest.mark.parametrize("values", [{}, CUSTOM, {"existingSecret": "mine"}], ids=["default", "custom", "own secret"])
def test_lint(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", values=values)


def test_the_images_version_is_the_programs(version):
    (container,) = render({})["Deployment", "sales-hearth-worker"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"hearth:{version}"
    assert f":-hearth:{version}}}" in (ROOT / "docker-compose.yml").read_text()


def test_secrets():
    first, second = (render(CUSTOM)["Secret", "sales-hearth-secrets"]["data"] for _ in range(2))
    assert all(first[name] != second[name] for name in ("token", "ca.crt", "tls.crt", "tls.key"))
    names = run(
        "openssl", "x509", "-noout", "-ext", "subjectAltName", input=base64.b64decode(first["tls.crt"]).decode()
    )
    assert "DNS:sql.example.com" in names and "DNS:sales-hearth-master.default.svc," in names

    objects = render({"existingSecret": "mine"})
    assert ("Secret", "sales-hearth-secrets") not in objects
    assert json.dumps(list(objects.values())).count('"secretName": "mine"') == 2


def test_a_setting_stays_one_line():
    with pytest.raises(RuntimeError, match="line break"):
        render({"settings": {"spark.app.name": "a\nkind: Pod"}})


def test_the_default_pods_run_queries_and_refuse_tables_that_they_cannot_share(hosts):
    master, _ = install(hosts, {"worker": {"resources": {"limits": {"cpu": 1}}}})  # Docker refuses cores that it lacks.
    assert sql_in(master.id, "SELECT count(DISTINCT id % 1000) n FROM range(1000000)") == ["n", "1000"]
    with pytest.raises(RuntimeError, match="All nodes must share that folder"):
        sql_in(master.id, "CREATE TABLE t AS SELECT 1 AS x")
    assert sql_in(master.id, "SHOW TABLES")[1:] == []


def test_custom_pods(hosts):
    master, workers = install(hosts, CUSTOM)
    assert sql_in(master.id, "SELECT cores, memory_limit FROM system.workers")[1:] == [f"1,{768 << 20}"] * 2
    for key, value in CUSTOM["settings"].items():
        assert sql_in(master.id, f"SET {key}")[1] == f"{key},{value}"
    sql_in(master.id, "CREATE TABLE t AS SELECT id FROM range(0, 1000, 1, 4); CACHE TABLE t")

    docker("stop", workers[0].id)
    assert inspect(workers[0].id)["State"]["ExitCode"] == 0
    log = subprocess.run(["docker", "logs", workers[0].id], capture_output=True, text=True, check=True)
    assert [json.loads(line) for line in (log.stdout + log.stderr).splitlines()]
    assert sql_in(master.id, "SELECT sum(id) s FROM t") == ["s", "499500"]

    # It comes back at another address: the one that the stopped worker has left free.
    before = master.address()
    docker("restart", master.id)
    assert master.address() != before
    wait_for(lambda: master.passes("readinessProbe"))
    assert sql_in(master.id, "SELECT sum(id) s FROM t") == ["s", "499500"]
