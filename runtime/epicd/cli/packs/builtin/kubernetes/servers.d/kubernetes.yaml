# yaml-language-server: $schema=../schemas/epicd.schema.json
# No command here reads a Secret or runs a program in a pod. Give the kubeconfig's account no such right either.
kind: Server
name: kubectl
env: {KUBECACHEDIR: /dev/null}   # or kubectl would put its cache in the configuration folder
idempotent: [scale_deployment, cordon_node, uncordon_node]
undo: {cordon_node: {call: uncordon_node}}
commands:
  list_pods:
    description: List the pods, with their status, restarts and node.
    effect: read
    parameters: &anywhere
      namespace: {description: Only this namespace., pattern: &label "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
    run:
      - kubectl
      - &config --kubeconfig=kubeconfig   # relative to the configuration folder
      - get
      - pods
      - --output=wide
      - &one "--namespace={{ args.namespace }}"
      - &all {when: "!has(args.namespace)", add: [--all-namespaces]}
    max_output: 16MiB
  list_deployments:
    description: List the deployments, with how many of their replicas are ready.
    effect: read
    parameters: *anywhere
    run: [kubectl, *config, get, deployments, *one, *all]
  list_warnings:
    description: List the cluster's recent warning events, such as failed scheduling, image pulls or probes.
    effect: read
    parameters: *anywhere
    run: [kubectl, *config, get, events, --field-selector=type=Warning, --sort-by=.lastTimestamp, *one, *all]
    max_output: 16MiB
  list_nodes:
    description: List the nodes, and whether each is ready or cordoned.
    effect: read
    run: [kubectl, *config, get, nodes]
  get_pod_details:
    description: Describe one pod, with its containers, conditions and events.
    effect: read
    parameters:
      pod: &pod {description: The pod's name., pattern: &name "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", required: true}
      namespace: &namespace {description: The namespace., pattern: *label, default: default}
    run: [kubectl, *config, describe, "pod/{{ args.pod }}", *one]
  read_pod_logs:
    description: Read the latest log lines of a pod.
    effect: read
    parameters:
      pod: *pod
      namespace: *namespace
      lines: {description: How many lines., type: integer, minimum: 1, maximum: 5000, default: 100}
      previous: {description: Read the log from before the last crash or restart., type: boolean}
    run:
      - kubectl
      - *config
      - logs
      - "pod/{{ args.pod }}"
      - *one
      - --all-containers
      - "--tail={{ args.lines }}"
      - {when: args.previous, add: [--previous]}
    output: lines
  restart_deployment:
    description: Restart a deployment, replacing its pods one after another.
    effect: write
    parameters:
      deployment: &deployment {description: The deployment's name., pattern: *name, required: true}
      namespace: *namespace
    run: [kubectl, *config, rollout, restart, "deployment/{{ args.deployment }}", *one]
  scale_deployment:
    description: Scale a deployment to a number of replicas.
    effect: write
    parameters:
      deployment: *deployment
      replicas: {description: How many replicas., type: integer, minimum: 0, maximum: 1000, required: true}
      namespace: *namespace
    run: [kubectl, *config, scale, "deployment/{{ args.deployment }}", "--replicas={{ args.replicas }}", *one]
  cordon_node:
    description: Cordon a node, so that no new pod is scheduled on it.
    effect: write
    parameters: &node
      node: {description: The node's name., pattern: *name, required: true}
    run: [kubectl, *config, cordon, "{{ args.node }}"]
  uncordon_node:
    description: Uncordon a node, so that it takes new pods again.
    effect: write
    parameters: *node
    run: [kubectl, *config, uncordon, "{{ args.node }}"]
