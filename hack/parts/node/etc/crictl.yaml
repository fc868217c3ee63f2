runtime-endpoint: unix:///run/containerd/containerd.sock
