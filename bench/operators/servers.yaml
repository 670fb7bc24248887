# The MCP servers behind the cases. The credentials are dummies, and no address can be reached.

# tune.jsonl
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

datadog:
  registry: npm
  package: "@winor30/mcp-server-datadog@1.8.0"
  command: [mcp-server-datadog]
  env:
    DATADOG_API_KEY: dummy
    DATADOG_APP_KEY: dummy
    DATADOG_SITE: datadog.invalid
  writes:
    - cancel_downtime
    - mute_host
    - schedule_downtime
    - unmute_host

jenkins:
  registry: pypi
  package: mcp-jenkins==3.6.0
  command: [mcp-jenkins, --jenkins-url, "http://jenkins.invalid", --jenkins-username, dummy, --jenkins-password, dummy]
  env:
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes:
    - build_item
    - cancel_queue_item
    - run_groovy_script
    - set_item_config
    - set_node_config
    - stop_build
    - submit_input

keycloak:
  registry: npm
  package: keycloak-mcp-server@2.0.0
  command: [keycloak-mcp-server]
  env:
    KEYCLOAK_URL: http://keycloak.invalid
    KEYCLOAK_ADMIN: dummy
    KEYCLOAK_ADMIN_PASSWORD: dummy
  writes:
    - add-organization-member
    - assign-role-to-group
    - assign-role-to-user
    - clear-events
    - create-child-group
    - create-client
    - create-client-scope
    - create-client-scope-protocol-mapper
    - create-composite-role
    - create-group
    - create-identity-provider
    - create-identity-provider-mapper
    - create-organization
    - create-protocol-mapper
    - create-realm
    - create-role
    - create-user
    - delete-client
    - delete-client-scope
    - delete-client-scope-protocol-mapper
    - delete-composite-roles
    - delete-group
    - delete-identity-provider
    - delete-identity-provider-mapper
    - delete-organization
    - delete-protocol-mapper
    - delete-realm
    - delete-role
    - delete-role-by-id
    - delete-user
    - import-identity-provider-from-url
    - logout-user
    - manage-user-groups
    - remove-organization-member
    - remove-role-from-group
    - remove-role-from-user
    - reset-user-password
    - set-group-attributes
    - set-user-attributes
    - update-client
    - update-client-scope
    - update-client-scope-protocol-mapper
    - update-group
    - update-identity-provider
    - update-identity-provider-mapper
    - update-organization
    - update-protocol-mapper
    - update-realm
    - update-role
    - update-role-by-id
    - update-user

motherduck:
  registry: pypi
  package: mcp-server-motherduck==1.1.0
  command: [mcp-server-motherduck, --db-path, ":memory:", --read-write]
  env:
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes:
    - execute_query

neo4j:
  registry: pypi
  package: mcp-neo4j-cypher==0.6.0
  command: [mcp-neo4j-cypher]
  env:
    NEO4J_URI: bolt://neo4j.invalid:7687
    NEO4J_USERNAME: dummy
    NEO4J_PASSWORD: dummy
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes:
    - write_neo4j_cypher

# report.jsonl
airflow:
  registry: pypi
  package: mcp-server-apache-airflow==0.2.10
  command: [mcp-server-apache-airflow]
  env:
    AIRFLOW_HOST: http://airflow.invalid
    AIRFLOW_USERNAME: dummy
    AIRFLOW_PASSWORD: dummy
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes:
    - clear_dag_run
    - clear_task_instances
    - create_connection
    - create_dataset_event
    - create_variable
    - delete_connection
    - delete_dag
    - delete_dag_dataset_queued_event
    - delete_dag_dataset_queued_events
    - delete_dag_run
    - delete_dataset_queued_events
    - delete_pool
    - delete_variable
    - patch_dag
    - patch_dags
    - patch_pool
    - pause_dag
    - post_dag_run
    - post_pool
    - reparse_dag_file
    - set_dag_run_note
    - set_task_instances_state
    - unpause_dag
    - update_connection
    - update_dag_run_state
    - update_task_instance
    - update_variable

cloudflare:
  registry: pypi
  package: mcp-cloudflare-crunchtools==0.8.0
  command: [mcp-cloudflare-crunchtools]
  env:
    CLOUDFLARE_API_TOKEN: dummy
    # The API's address is fixed in this server, so a proxy that does not exist stands in its way.
    HTTPS_PROXY: http://proxy.invalid
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes:
    - create_access_app_tool
    - create_access_policy_tool
    - create_dns_record_tool
    - create_page_rule_tool
    - create_waf_rule_tool
    - delete_access_app_tool
    - delete_access_policy_tool
    - delete_dns_record_tool
    - delete_page_rule_tool
    - delete_waf_rule_tool
    - purge_cache_tool
    - set_request_header_rules_tool
    - set_response_header_rules_tool
    - set_url_rewrite_rules_tool
    - update_dns_record_tool
    - update_page_rule_tool
    - update_waf_rule_tool

mysql:
  registry: pypi
  package: mysql-mcp-server==0.4.4
  command: [mysql_mcp_server]
  env:
    MYSQL_HOST: mysql.invalid
    MYSQL_USER: dummy
    MYSQL_PASSWORD: dummy
    MYSQL_DATABASE: dummy
  writes:
    - execute_sql

servicenow:
  registry: pypi
  package: mcp-server-servicenow==0.9.2
  command: [mcp-server-servicenow]
  env:
    SERVICENOW_INSTANCE_URL: https://servicenow.invalid
    SERVICENOW_AUTH_TYPE: basic
    SERVICENOW_USERNAME: dummy
    SERVICENOW_PASSWORD: dummy
    FASTMCP_CHECK_FOR_UPDATES: "off"
  writes:
    - create_ci
    - create_record
    - create_update_set
    - delete_record
    - set_current_update_set
    - update_ci
    - update_record

splunk:
  registry: pypi
  package: mcp-server-splunk==0.3.0
  command: [mcp-server-splunk]
  env:
    SPLUNK_HOST: splunk.invalid
    SPLUNK_TOKEN: dummy
  writes:
    - cancel_job
    - create_alert
    - create_app
    - create_dashboard
    - create_index
    - create_kvstore_collection
    - create_kvstore_lookup
    - create_macro
    - create_monitor_input
    - create_role
    - create_saved_search
    - create_server_message
    - create_sourcetype
    - create_transform
    - create_user
    - delete_alert
    - delete_app
    - delete_dashboard
    - delete_index
    - delete_input
    - delete_kvstore_collection
    - delete_kvstore_data
    - delete_macro
    - delete_role
    - delete_saved_search
    - delete_server_message
    - delete_sourcetype
    - delete_transform
    - delete_user
    - export_search_results
    - insert_kvstore_data
    - refresh_splunk
    - restart_splunk
    - run_saved_search
    - search_async
    - search_realtime
    - search_splunk
    - send_event
    - update_alert
    - update_app
    - update_index
    - update_kvstore_data
    - update_macro
    - update_role
    - update_saved_search
    - update_server_settings
    - update_sourcetype
    - update_transform
    - update_user
