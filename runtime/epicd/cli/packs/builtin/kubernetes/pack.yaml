summary: Answer questions about a Kubernetes cluster through kubectl, and restart, scale or cordon after approval.
next:
  - Save a kubeconfig as `kubeconfig` in this folder, or name another file in servers.d/kubernetes.yaml.
  - 'Try: epicctl run kubernetes "Which pods are not running?"'
