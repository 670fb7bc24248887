# yaml-language-server: $schema=../schemas/epicd.schema.json
kind: PolicyTest
name: kubernetes
cases:
  - {name: a question needs nobody, agent: kubernetes, tool: kubectl.list_pods, expect: auto}
  - name: a restart waits for a person
    agent: kubernetes
    tool: kubectl.restart_deployment
    arguments: {deployment: web}
    expect: approve
  - name: the cluster's own deployments are left alone
    agent: kubernetes
    tool: kubectl.scale_deployment
    arguments: {deployment: coredns, replicas: 0, namespace: kube-system}
    expect: deny
