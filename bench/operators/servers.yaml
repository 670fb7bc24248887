# The MCP servers behind report.jsonl. The credentials are dummies, and every address is a closed local port.
argocd:
  registry: npm
  package: argocd-mcp@0.9.0
  command: [argocd-mcp, stdio]
  env:
    ARGOCD_BASE_URL: http://127.0.0.1:9
    ARGOCD_API_TOKEN: dummy
  writes:
    - create_application
    - delete_application
    - run_resource_action
    - sync_application
    - update_application

clickhouse:
  registry: pypi
  package: mcp-clickhouse==0.7.0
  command: [mcp-clickhouse]
  env:
    CLICKHOUSE_HOST: 127.0.0.1
    CLICKHOUSE_PORT: "9"
    CLICKHOUSE_USER: dummy
    CLICKHOUSE_PASSWORD: dummy
    CLICKHOUSE_ALLOW_WRITE_ACCESS: "true"
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes:
    - run_query

gitlab:
  registry: npm
  package: "@zereight/mcp-gitlab@3.5.3"
  command: [mcp-gitlab]
  env:
    GITLAB_API_URL: http://127.0.0.1:9/api/v4
    GITLAB_PERSONAL_ACCESS_TOKEN: dummy
    GITLAB_TOOLSETS: core,pipelines
    GITLAB_DISABLE_VERSION_CHECK: "true"
  writes:
    - approve_deployment
    - cancel_pipeline
    - cancel_pipeline_job
    - create_deployment
    - create_issue
    - create_issue_note
    - create_merge_request
    - create_merge_request_thread
    - create_pipeline
    - create_pipeline_schedule
    - create_pipeline_schedule_variable
    - create_pipeline_trigger
    - delete_deployment
    - delete_environment
    - delete_pipeline
    - delete_pipeline_schedule
    - delete_pipeline_schedule_variable
    - delete_pipeline_trigger
    - delete_review_app_environments
    - download_job_artifacts
    - erase_pipeline_job
    - play_pipeline_job
    - play_pipeline_jobs
    - play_pipeline_schedule
    - resolve_merge_request_thread
    - retry_pipeline
    - retry_pipeline_job
    - stop_environment
    - stop_stale_environments
    - take_ownership_pipeline_schedule
    - trigger_pipeline
    - update_deployment
    - update_environment
    - update_issue
    - update_issue_description_patch
    - update_merge_request
    - update_pipeline_metadata
    - update_pipeline_schedule
    - update_pipeline_schedule_variable
    - update_pipeline_trigger

iam:
  registry: pypi
  package: awslabs.iam-mcp-server==1.1.2
  command: [awslabs.iam-mcp-server]
  env:
    AWS_ENDPOINT_URL: http://127.0.0.1:9
    AWS_ACCESS_KEY_ID: dummy
    AWS_SECRET_ACCESS_KEY: dummy
    AWS_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
  writes:
    - add_user_to_group
    - attach_group_policy
    - attach_user_policy
    - create_access_key
    - create_group
    - create_role
    - create_user
    - delete_access_key
    - delete_group
    - delete_role_policy
    - delete_user
    - delete_user_policy
    - detach_group_policy
    - detach_user_policy
    - put_role_policy
    - put_user_policy
    - remove_user_from_group

prometheus:
  registry: pypi
  package: prometheus-mcp-server==1.6.2
  command: [prometheus-mcp-server]
  env:
    PROMETHEUS_URL: http://127.0.0.1:9
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes: []
