# Written by Node Agent, which undoes edits to this file. Change its config instead.
runtime-endpoint: unix:///run/containerd/containerd.sock
