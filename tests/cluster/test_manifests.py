"""No Kubernetes runs here, so the manifests are held against schemas and against Ray's own reading of them."""

import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr

from skillopt.farm.connection import SLOT
from skillopt.farm.ray_job import VOLUME_VARIABLE

ROOT = Path(__file__).parents[2]
KUBERNETES = "1.33"


def manifest(name):
    return yaml.safe_load((ROOT / "cluster" / "kuberay" / name).read_text())


CLUSTER = manifest("raycluster.yaml")
HEAD = CLUSTER["spec"]["headGroupSpec"]["template"]
(WORKER,) = [group["template"] for group in CLUSTER["spec"]["workerGroupSpecs"]]


@pytest.mark.parametrize("name", ["network-policy.yaml", "secret.example.yaml", "volume.yaml"])
def test_plain_resources_match_their_schemas(name):
    assert kubernetes_validate.validate(manifest(name), KUBERNETES, strict=True) == KUBERNETES


@pytest.mark.parametrize("template", [HEAD, WORKER], ids=["head", "worker"])
def test_pods_match_their_schema(template):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "any"}, **template}
    assert kubernetes_validate.validate(pod, KUBERNETES, strict=True) == KUBERNETES
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(pod | {"spec": pod["spec"] | {"hostUser": False}}, KUBERNETES, strict=True)


def test_rays_autoscaler_can_add_slots_and_finds_none_on_the_head():
    applied = CLUSTER | {"metadata": CLUSTER["metadata"] | {"namespace": "default"}}
    config = _derive_autoscaling_config_from_ray_cr(applied)  # validates it against Ray's schema
    head = config["available_node_types"].pop(config["head_node_type"])
    (workers,) = config["available_node_types"].values()
    assert head["resources"]["CPU"] == 0
    assert SLOT not in head["resources"]
    assert workers["resources"][SLOT] == 16
    assert workers["max_workers"] > workers["min_workers"]


def test_only_the_head_has_the_credentials_and_the_store():
    (head,), (worker,) = HEAD["spec"]["containers"], WORKER["spec"]["containers"]
    assert head["envFrom"] == [{"secretRef": {"name": manifest("secret.example.yaml")["metadata"]["name"]}}]
    assert not {"env", "envFrom", "volumeMounts"} & set(worker)
    (store,) = [variable["value"] for variable in head["env"] if variable["name"] == VOLUME_VARIABLE]
    (mount,), (volume,) = head["volumeMounts"], HEAD["spec"]["volumes"]
    assert Path(store).is_relative_to(mount["mountPath"])
    assert mount["name"] == volume["name"]
    assert volume["persistentVolumeClaim"]["claimName"] == manifest("volume.yaml")["metadata"]["name"]


def test_the_cluster_names_the_locked_ray_and_wants_a_token():
    packages = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    assert [CLUSTER["spec"]["rayVersion"]] == [package["version"] for package in packages if package["name"] == "ray"]
    assert CLUSTER["spec"]["authOptions"] == {"mode": "token"}
