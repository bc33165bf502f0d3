# The guest's first process. It starts the runtime, the kubelet and kube-proxy, whose logs go to the console.
set -eu
if [ $$ != 1 ]; then
  echo "This script runs only as the first process of the guest." >&2
  exit 1
fi

mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm
mountpoint -q /dev/pts || mount -t devpts none /dev/pts
mount -t tmpfs none /dev/shm
mount --make-rshared /
modprobe -a virtio_net virtio_rng overlay br_netfilter veth nf_conntrack

echo "127.0.0.1 localhost" > /etc/hosts
: > /etc/resolv.conf
ip link set lo up
ip link set eth0 up
ip addr add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
iptables -t nat -A POSTROUTING -s 10.244.0.0/24 ! -d 10.244.0.0/24 -j MASQUERADE

containerd --config=/lab/containerd.toml --log-level=warn &
until ctr version > /dev/null 2>&1; do sleep 1; done
for image in busybox node; do
  ctr -n k8s.io images import --base-name "docker.io/library/$image" "/lab/$image.tar"
done

# With its defaults, the kubelet takes up to 40% of an emulated CPU.
GOGC=600 kubelet --config=/lab/kubelet.yaml --kubeconfig=/lab/node.kubeconfig \
  --hostname-override=localhost --node-ip=10.0.2.15 --housekeeping-interval=60s &
kube-proxy --kubeconfig=/lab/proxy.kubeconfig --hostname-override=localhost \
  --proxy-mode=nftables --cluster-cidr=10.244.0.0/24 --conntrack-max-per-core=0 &

# With one CPU, the kubelet gives all pods together a weight of 39, against 100 for each of its own processes.
until [ -d /sys/fs/cgroup/kubepods/burstable ]; do sleep 1; done
sleep 5
echo 200 > /sys/fs/cgroup/kubepods/cpu.weight
wait
