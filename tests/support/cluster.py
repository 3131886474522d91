"""A real Kubernetes with one node, in namespaces that have no route out. It needs root."""

import json
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path

import host_image
import pytest
from helpers import eventually, need, run, script, write
from host_servers import Firewall, namespaces, own_cgroups, remove_cgroups, scratch_folder

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet")
ADDRESS, CLIENT_GROUP, VOLUMES = "10.88.0.1", 4243, 16

# The kubelet insists on these values. It is shown files that have them; the kernel keeps its own.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
KUBECONFIG = {
    "apiVersion": "v1",
    "kind": "Config",
    "current-context": "test",
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    "clusters": [
        {
            "name": "test",
            "cluster": {"server": f"https://{ADDRESS}:6443", "certificate-authority": "crt"},
        }
    ],
    "users": [{"name": "test", "user": {"client-certificate": "crt", "client-key": "key"}}],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": "crt"}},
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "protectKernelDefaults": True,
    "oomScoreAdj": 0,
    "failSwapOn": False,
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "volumePluginDir": "/run/plugins",
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "10Mi"},
}
CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{host_image.NAME}"
restrict_oom_score_adj = true
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "/run/cluster/network"
"""
BRIDGE = {
    "type": "bridge",
    "bridge": "pods",
    "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"},
}
NETWORK = {"cniVersion": "0.4.0", "name": "pods", "plugins": [BRIDGE | {"isGateway": True}]}

# One certificate serves as the authority, as each server's, and as the administrator's.
SERVERS = f"""
start() {{ "$@" > "$1.log" 2>&1 & }}
until_it_works() {{ until "$@" > /dev/null 2>&1; do sleep 0.3; done; }}
export KUBECONFIG=$PWD/kubeconfig HOME=/run
start etcd --data-dir=/run/etcd
start containerd --config=containerd.toml
start kube-apiserver --etcd-servers=http://localhost:2379 --advertise-address={ADDRESS} \\
    --service-cluster-ip-range=10.89.0.0/24 --authorization-mode=RBAC \\
    --client-ca-file=crt --tls-cert-file=crt --tls-private-key-file=key \\
    --kubelet-client-certificate=crt --kubelet-client-key=key \\
    --kubelet-preferred-address-types=InternalIP --service-account-issuer=test \\
    --service-account-key-file=key --service-account-signing-key-file=key
until_it_works ctr --namespace=k8s.io images import image.tar
until_it_works kubectl get --raw=/readyz
alone="--kubeconfig=kubeconfig --leader-elect=false --secure-port=0"
start kube-scheduler $alone
start kube-controller-manager $alone --root-ca-file=crt --service-account-private-key-file=key \\
    --flex-volume-plugin-dir=/run/plugins
start kubelet --kubeconfig=kubeconfig --config=kubelet.json --node-ip={ADDRESS}
kubectl create --filename=volumes.json
until_it_works kubectl get serviceaccount default
until_it_works kubectl wait --for=condition=Ready nodes/node
touch ready
"""


class Cluster(Firewall):
    kind, packets = "kubernetes", f"meta skgid {CLIENT_GROUP}"
    settings = f"""
        kind = "kubernetes"
        image = "{host_image.NAME}"
        image_pull_policy = "Never"
        storage_class = "local"
    """

    def __init__(self, folder, first):
        self.bin, self.enter = folder / "bin", ["nsenter", f"--target={first.pid}", "--net"]
        # The client has a group of its own, so that its packets can be dropped and no others.
        client = [*self.enter, "setpriv", f"--regid={CLIENT_GROUP}", "--clear-groups"]
        client += [shutil.which("kubectl"), f"--kubeconfig={folder}/kubeconfig"]
        script(self.bin / "kubectl", f'exec {shlex.join(client)} --cache-dir={folder}/cache "$@"')

    def kubectl(self, *words, **options):
        return run("/", self.bin / "kubectl", *words, **options).stdout

    def made(self):
        ours = "--selector=app.kubernetes.io/managed-by=agenthome"
        return self.kubectl("get", "pods,pvc", ours, "--output=name").split()

    def is_running(self):
        return bool(self.kubectl("get", "pods", "--output=name"))

    def destroy(self, name):
        self.kubectl("delete", "pod,pvc", name.rpartition("/")[2], "--ignore-not-found")

    def clear(self):
        self.heal()
        self.kubectl("delete", "pods,pvc", "--all")


@contextmanager
def cluster(image):
    need(*PROGRAMS, "kubectl", "containerd", "runc", "/usr/lib/cni/bridge", "nft", "openssl")
    with scratch_folder() as folder:
        _skip_unless_kernel_can(folder)
        _write_files(folder, image)
        joins = []
        for parent in own_cgroups().values():
            (group := parent / folder.name).mkdir()
            for name in ("cpuset.cpus", "cpuset.mems") if (group / "cpuset.cpus").exists() else ():
                (group / name).write_text((parent / name).read_text())
            joins.append(f"echo $$ > {group}/cgroup.procs")
        join = ["sh", "-ec", "; ".join([*joins, 'exec "$@"']), "sh"]
        flags = ("--uts", "--ipc", "--cgroup")
        try:
            with namespaces(folder, _node() + SERVERS, *flags, before=join) as first:
                eventually(lambda: (folder / "ready").exists() or first.poll() is not None, 240)
                assert first.poll() is None, (folder / "log").read_text()
                yield Cluster(folder, first)
        finally:
            remove_cgroups(folder.name)


def _skip_unless_kernel_can(folder):
    if "memory" not in own_cgroups():
        pytest.skip("this kernel cannot host the test cluster, which needs cgroup v1")
    probe = "ip link add probe type bridge && grep -qw overlay /proc/filesystems"
    tried = run(folder, "unshare", "--net", "--cgroup", "sh", "-c", probe, status=None)
    if tried.returncode:
        pytest.skip(f"this kernel cannot host a cluster: {tried.stderr or 'it has no overlayfs'}")


def _node():
    """Give the node its own /run, /var and view of the cgroups."""
    lines = [
        "mount -t tmpfs run /run; mkdir /run/cluster; mount --bind . /run/cluster; cd /run/cluster",
        "mount --bind var/lib /var/lib; mount --bind var/log /var/log",
        "mount --bind nothing /etc/resolv.conf",
        "umount -R /sys/fs/cgroup; mount -t sysfs sys /sys; mount -t tmpfs groups /sys/fs/cgroup",
    ]
    for name in own_cgroups():
        options = "none,name=systemd" if name == "systemd" else name
        lines += [f"mount --mkdir -t cgroup -o {options} {name} /sys/fs/cgroup/{name}"]
    lines += [f"mount --bind sys/{name} /proc/sys/{name}" for name in KERNEL_SETTINGS]
    lines += [
        "mount --make-rshared /; hostname node",
        f"ip link add pods up type bridge; ip address add {ADDRESS}/24 dev pods",
    ]
    return "\n".join(lines)


def _write_files(folder, image):
    volumes = {"apiVersion": "v1", "kind": "List", "items": list(map(_volume, range(VOLUMES)))}
    documents = {"kubeconfig": KUBECONFIG, "kubelet.json": KUBELET, "volumes.json": volumes}
    documents["network/pods.conflist"] = NETWORK
    write(folder, {name: json.dumps(data) for name, data in documents.items()})
    write(folder, {f"sys/{name}": f"{value}\n" for name, value in KERNEL_SETTINGS.items()})
    write(folder, {"containerd.toml": CONTAINERD, "nothing": ""})
    for name in ("var/lib", "var/log", *(f"volumes/{number}" for number in range(VOLUMES))):
        Path(folder, name).mkdir(parents=True)
    shutil.copy(image, folder / "image.tar")
    subject = ("-subj", "/O=system:masters/CN=test", "-addext", f"subjectAltName=IP:{ADDRESS}")
    run(folder, "openssl", "req", "-x509", "-noenc", "-keyout", "key", "-out", "crt", *subject)


def _volume(number):
    """Unlike a hostPath volume, a local one honours fsGroup."""
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}
    spec = {
        "storageClassName": "local",
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": f"/run/cluster/volumes/{number}"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
    }
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": f"v{number}"},
        "spec": spec,
    }
