# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: Policy
name: kubernetes
tiers:
  auto: [
    kubectl.list_pods, kubectl.list_deployments, kubectl.list_warnings, kubectl.list_nodes, kubectl.get_pod_details,
    kubectl.read_pod_logs]
  approve: [kubectl.restart_deployment, kubectl.scale_deployment, kubectl.cordon_node, kubectl.uncordon_node]
rules:
  - name: never-change-the-system-namespace
    tier: deny
    match: [kubectl.restart_deployment, kubectl.scale_deployment]
    when: args.?namespace.orValue("default") == "kube-system"
